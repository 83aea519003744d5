//! The tables and views. `rows.rs` declares each table once; writing, decoding, copying and the opening
//! of older files all follow from that.

mod field;
pub(crate) mod older;
pub(crate) mod rows;
mod table;

pub(crate) use field::Field;
pub use table::{Column, Declaration, Id, Kind, Role, Table, Timed};
pub(crate) use table::{Meaning, Time, Visitor};

pub(crate) const VIEWS: &str = include_str!("views.sql");

pub(crate) fn create_tables() -> String {
    let create = |table: &Declaration| {
        let columns = table.columns[1..].iter().map(|it| format!(", {} {}", it.name, it.sql_type));
        format!("CREATE TABLE {} (id INTEGER PRIMARY KEY{});", table.name, columns.collect::<String>())
    };
    rows::TABLES.iter().map(create).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The copier relies on these.
    #[test]
    fn the_declarations_follow_the_rules() {
        for (index, table) in rows::TABLES.iter().enumerate() {
            let has_owner = matches!(table.columns[1].role, Role::Link(to)
                if to < index && rows::TABLES[to].kind != Kind::Shared);
            assert!(has_owner || matches!(table.kind, Kind::Special | Kind::Shared), "{}", table.name);
            for (at, column) in table.columns.iter().enumerate() {
                let name = format!("{}.{}", table.name, column.name);
                match column.role {
                    Role::Link(to) if to == index => assert!(table.kind != Kind::Shared || at == 1, "{name}"),
                    Role::Link(to) => assert!(to < index, "{name} leads to a later table"),
                    Role::Time => assert!(table.kind != Kind::Shared, "{name} cannot be shifted"),
                    Role::Plain => {
                        let is_a_link =
                            column.name.ends_with("_id") && column.sql_type.starts_with("INTEGER");
                        assert!(!is_a_link, "{name} does not say where it leads");
                    }
                }
            }
            assert!(
                table.columns.len() <= 32,
                "the page reader has no bit for each column of {}",
                table.name
            );
        }
    }
}
