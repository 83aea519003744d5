//! Looks up texts and kernels' shapes, through caches of bounded size.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use foldhash::HashMap;

use crate::{Id, Shape, Symbol, Text, Trace};

const READ_AHEAD: usize = 256;
/// Other kinds of text lie between the names of successive ranges.
const NEAR: u64 = 16;

/// What the kernels of one shape have in common.
pub struct Launch {
    pub shape: Shape,
    pub name: Rc<str>,
    pub signature: Rc<str>,
    /// The name, or the signature if another function in the trace has the same name.
    pub label: Rc<str>,
}

#[derive(Default)]
pub(crate) struct Names {
    texts: Cache<str>,
    newest_text: Cell<Id>,
    launches: Cache<Launch>,
    overloaded: OnceCell<BTreeSet<Id>>,
}

impl Trace {
    pub fn text(&self, id: Id) -> Result<Rc<str>> {
        self.find_text(id)?.with_context(|| self.missing::<Text>(id))
    }

    /// None if the id leads nowhere.
    pub fn find_text(&self, id: Id) -> Result<Option<Rc<str>>> {
        let Names { texts, newest_text, .. } = &self.names;
        if let Some(text) = texts.get(id) {
            return Ok(Some(text));
        }
        // Names that are each used once are asked for in the order of their ids.
        let is_next = id > newest_text.get() && id.abs_diff(newest_text.get()) <= NEAR;
        let (mut found, mut left) = (None, if is_next { READ_AHEAD } else { 1 });
        self.texts_while(id, |text_id, text| {
            newest_text.set(text_id);
            let text = texts.insert(text_id, text.len(), text.into());
            found = found.take().or((text_id == id).then_some(text));
            left -= 1;
            left > 0
        })?;
        Ok(found)
    }

    /// Shows `take` the texts from the id `first` on, until it returns false. None is copied.
    pub fn texts_while(&self, first: Id, mut take: impl FnMut(Id, &str) -> bool) -> Result<()> {
        let mut read = || -> Result<()> {
            let sql = "SELECT id, text FROM rtl_text WHERE id >= ? ORDER BY id";
            let mut query = self.connection().prepare_cached(sql)?;
            let mut rows = query.query([first])?;
            while let Some(row) = rows.next()?
                && take(row.get(0)?, row.get_ref(1)?.as_str()?)
            {}
            Ok(())
        };
        read().with_context(|| self.damaged())
    }

    /// None if the shape, its function or a name is missing.
    pub fn launch(&self, shape_id: Id) -> Result<Option<Rc<Launch>>> {
        if let Some(launch) = self.names.launches.get(shape_id) {
            return Ok(Some(launch));
        }
        let Some(shape) = self.get::<Shape>(shape_id)? else { return Ok(None) };
        let Some(symbol) = self.get::<Symbol>(shape.symbol_id)? else { return Ok(None) };
        let names = self.find_text(symbol.name_id)?.zip(self.find_text(symbol.signature_id)?);
        let Some((name, signature)) = names else { return Ok(None) };
        let label = Rc::clone(if self.is_overloaded(symbol.id)? { &signature } else { &name });
        let launch = Rc::new(Launch { shape, name, signature, label });
        Ok(Some(self.names.launches.insert(shape_id, size_of::<Launch>(), launch)))
    }

    /// Whether a function with another signature has this symbol's name.
    pub fn is_overloaded(&self, symbol_id: Id) -> Result<bool> {
        const OVERLOADED: &str = "
            WITH symbol AS (
                SELECT y.id, name.text AS name, signature.text AS signature FROM rtl_symbol y
                JOIN rtl_text name ON name.id = name_id JOIN rtl_text signature ON signature.id = signature_id
            )
            SELECT id FROM symbol
            WHERE name IN (SELECT name FROM symbol GROUP BY name HAVING min(signature) != max(signature))";
        if let Some(overloaded) = self.names.overloaded.get() {
            return Ok(overloaded.contains(&symbol_id));
        }
        let mut found = BTreeSet::new();
        self.for_each(OVERLOADED, |(id,)| _ = found.insert(id))?;
        Ok(self.names.overloaded.get_or_init(|| found).contains(&symbol_id))
    }
}

/// Forgets everything when it is full.
struct Cache<T: ?Sized> {
    entries: RefCell<HashMap<Id, Rc<T>>>,
    bytes: Cell<usize>,
}

impl<T: ?Sized> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: RefCell::default(), bytes: Cell::new(0) }
    }
}

impl<T: ?Sized> Cache<T> {
    const CAPACITY_BYTES: usize = 8 << 20;
    const ENTRY_OVERHEAD: usize = 96;

    fn get(&self, id: Id) -> Option<Rc<T>> {
        self.entries.borrow().get(&id).cloned()
    }

    fn insert(&self, id: Id, bytes: usize, entry: Rc<T>) -> Rc<T> {
        let mut entries = self.entries.borrow_mut();
        if self.bytes.get() > Self::CAPACITY_BYTES {
            entries.clear();
            self.bytes.set(0);
        }
        self.bytes.update(|held| held + bytes + Self::ENTRY_OVERHEAD);
        entries.insert(id, Rc::clone(&entry));
        entry
    }
}
