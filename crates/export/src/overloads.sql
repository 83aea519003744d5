-- The kernel symbols that share their name with another function, and the signature that each goes by instead.
WITH symbol AS (
    SELECT y.id, signature_id, name.text AS name, signature.text AS signature
    FROM rtl_symbol y JOIN rtl_text name ON name.id = name_id JOIN rtl_text signature ON signature.id = signature_id
)
SELECT id, signature_id FROM symbol
WHERE name IN (SELECT name FROM symbol GROUP BY name HAVING min(signature) != max(signature))
