//! The kernel functions of a trace, and what each took.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Trace};

use super::Durations;
use super::op::Class;

pub const UNKNOWN: &str = "(unknown)";
const FIRST_SHAPES: usize = 1 << 14;
const MAX_CACHED_SHAPES: usize = 1 << 17;

pub struct Function {
    pub name: String,
    pub signature: String,
    pub durations: Durations,
    label: Rc<str>,
    class: Class,
}

/// What a kernel's shape says about it.
#[derive(Clone, Copy)]
pub struct Launch {
    /// Its place in the catalog.
    pub function: usize,
    pub class: Class,
    pub work_items: f64,
}

#[derive(Default)]
pub struct Catalog {
    pub functions: Vec<Function>,
    by_signature: HashMap<Rc<str>, usize>,
    by_shape: HashMap<Id, Launch>,
    /// The same for the first ids, which are all that most traces have, and need no hashing.
    first_shapes: Vec<Option<Launch>>,
}

impl Catalog {
    #[inline]
    pub fn launch(&mut self, trace: &Trace, shape_id: Id) -> Result<Launch> {
        let first = self.first_shapes.get(shape_id as usize).and_then(Option::as_ref);
        first
            .or_else(|| self.by_shape.get(&shape_id))
            .copied()
            .map_or_else(|| self.look_up(trace, shape_id), Ok)
    }

    /// The function's name, with its arguments if another has the same name.
    pub fn label(&self, function: usize) -> &str {
        &self.functions[function].label
    }

    #[cold]
    fn look_up(&mut self, trace: &Trace, shape_id: Id) -> Result<Launch> {
        let found = trace.launch(shape_id)?;
        let [name, signature, label] = match &found {
            Some(it) => [&it.name, &it.signature, &it.label].map(Rc::clone),
            None => [UNKNOWN; 3].map(Rc::from),
        };
        let function = *self.by_signature.entry(Rc::clone(&signature)).or_insert_with(|| {
            let (class, durations) = (Class::of_kernel(&name), Durations::default());
            self.functions.push(Function {
                name: (*name).into(),
                signature: (*signature).into(),
                durations,
                label,
                class,
            });
            self.functions.len() - 1
        });
        let grid = found.map_or([0; 3], |it| [it.shape.grid_x, it.shape.grid_y, it.shape.grid_z]);
        let work_items = grid.map(f64::from).iter().product();
        let launch = Launch { function, class: self.functions[function].class, work_items };
        if let at @ ..FIRST_SHAPES = shape_id as usize {
            self.first_shapes.resize(self.first_shapes.len().max(at + 1), None);
            return Ok(*self.first_shapes[at].insert(launch));
        }
        if self.by_shape.len() == MAX_CACHED_SHAPES {
            self.by_shape.clear();
        }
        self.by_shape.insert(shape_id, launch);
        Ok(launch)
    }
}
