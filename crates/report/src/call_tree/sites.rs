//! Reads call stacks, and finds in one what a user is after.

use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Frame, Id, Trace};
use serde::Serialize;

use super::origin::{Origin, file_name};

/// More than the tracer records, with inlined callers.
const MAX_DEPTH: usize = 4096;

/// A place in the code. What is unknown is None.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Site {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    /// Only where there is no function to name.
    pub offset: Option<i64>,
}

impl Site {
    /// The function, or else the module and offset.
    pub fn name(&self) -> String {
        match (&self.function, self.module.as_deref().map(file_name), self.offset) {
            (Some(function), ..) => function.clone(),
            (_, Some(module), Some(offset)) => format!("{module}+{offset:#x}"),
            (_, Some(module), None) => format!("({module})"),
            _ => "(unknown)".into(),
        }
    }

    /// `model.py:12`
    pub fn source(&self) -> Option<String> {
        let file = file_name(self.file.as_ref()?);
        Some(self.line.map_or(file.into(), |line| format!("{file}:{line}")))
    }

    /// The same, wherever in its function it is.
    pub(super) fn whole_function(&self) -> Self {
        Self { line: None, offset: None, ..self.clone() }
    }
}

/// `forward (model.py:12)`
impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name())?;
        self.source().map_or(Ok(()), |source| write!(out, " ({source})"))
    }
}

/// Outermost first.
pub(super) type Stack = Vec<Judged>;
type Judged = Rc<(Site, Origin)>;

/// The stacks of a trace.
pub struct Stacks<'t> {
    trace: &'t Trace,
    /// Each with its caller.
    frames: HashMap<Id, (Option<Id>, Judged)>,
    sites: HashMap<Frame, Judged>,
}

impl<'t> Stacks<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, frames: HashMap::default(), sites: HashMap::default() }
    }

    /// The line to blame for a launch or a sample: the program's innermost.
    pub fn own_site(&mut self, stack_id: Option<Id>) -> Result<Option<Site>> {
        Ok(own_site(&self.read(stack_id)?).cloned())
    }

    pub(super) fn read(&mut self, mut next: Option<Id>) -> Result<Stack> {
        let mut stack = Vec::new();
        while let Some(id) = next.filter(|_| stack.len() < MAX_DEPTH) {
            if !self.frames.contains_key(&id) {
                let frame = self.trace.get::<Frame>(id)?.unwrap_or_default();
                let site = self.site(Frame { id: 0, parent_id: None, ..frame })?;
                self.frames.insert(id, (frame.parent_id.filter(|&parent| parent < id), site));
            }
            let (parent, site) = &self.frames[&id];
            stack.push(Rc::clone(site));
            next = *parent;
        }
        stack.reverse();
        Ok(stack)
    }

    fn site(&mut self, frame: Frame) -> Result<Judged> {
        if let Some(site) = self.sites.get(&frame) {
            return Ok(Rc::clone(site));
        }
        let text = |id: Option<Id>| -> Result<_> {
            Ok(id.map(|id| self.trace.find_text(id)).transpose()?.flatten().map(|text| text.to_string()))
        };
        let (function, file, module) =
            (text(frame.function_id)?, text(frame.file_id)?, text(frame.module_id)?);
        let offset = frame.offset.filter(|_| function.is_none());
        let site = Site { function, file, line: frame.line, module, offset };
        let origin = Origin::of(&site);
        Ok(Rc::clone(self.sites.entry(frame).or_insert(Rc::new((site, origin)))))
    }
}

pub(super) fn own_site(stack: &Stack) -> Option<&Site> {
    let has_source = |site: &Site| site.file.is_some();
    let is_named = |site: &Site| site.function.is_some() && site.module.is_some();
    let is_placed = |site: &Site| site.module.is_some();
    type Wish = (Origin, fn(&Site) -> bool);
    let wishes: [Wish; 5] = [
        (Origin::Program, has_source),
        (Origin::Framework, has_source),
        (Origin::Program, is_named),
        (Origin::Program, is_placed),
        (Origin::Framework, is_placed),
    ];
    let innermost = |(origin, suits): Wish| stack.iter().rfind(|it| it.1 == origin && suits(&it.0));
    wishes.into_iter().find_map(innermost).map(|frame| &frame.0)
}

/// Leaves out the glue, and all that the runtime does. `keeps_entry` keeps the call into the runtime.
pub(super) fn fold(stack: &Stack, keeps_entry: bool) -> Stack {
    let (mut folded, mut is_in_runtime): (Stack, _) = (Vec::new(), false);
    // An offset says little beside the functions that its module exports.
    let named =
        stack.iter().map(|frame| &frame.0).filter(|site| site.function.is_some() && site.module.is_some());
    let named_modules: Vec<_> = named.map(|site| &site.module).collect();
    let is_entry_point =
        |at| at == 0 && stack.get(1).is_some_and(|it| matches!(it.1, Origin::System | Origin::Glue));
    for (at, frame) in stack.iter().enumerate() {
        let (site, origin) = &**frame;
        let is_unknown = *site == Site::default();
        match origin {
            Origin::Glue => continue,
            Origin::Runtime => {
                // The public function may come after frames of the tracer's, or after nameless ones.
                let is_entry = !is_in_runtime
                    || folded.pop_if(|it| keeps_entry && it.0.function.is_none() && is_api(site)).is_some();
                let function = site.function.clone().filter(|_| is_api(site));
                let entry = Site { function, module: site.module.clone(), ..Site::default() };
                folded.extend((keeps_entry && is_entry).then(|| Rc::new((entry, Origin::Runtime))));
                is_in_runtime = true;
                continue;
            }
            Origin::System if is_in_runtime => continue,
            _ if is_in_runtime && is_unknown => continue,
            Origin::System if site.function.is_none() && at + 1 < stack.len() => continue,
            _ if site.function.is_none() && (named_modules.contains(&&site.module) || is_entry_point(at)) => {
                is_in_runtime = false;
                continue;
            }
            _ => is_in_runtime = false,
        }
        // One frame stands for a recursion, and for the nameless functions of a stripped module.
        let is_like = |last: &Site| {
            last == site || (last.function.is_none() && site.function.is_none() && last.module == site.module)
        };
        folded.pop_if(|last| is_like(&last.0));
        folded.push(Rc::clone(frame));
    }
    folded
}

fn is_api(site: &Site) -> bool {
    let is_public = |name: &String| {
        !name.contains("::") && ["hip", "__hip", "hsa_", "roctx"].iter().any(|it| name.starts_with(it))
    };
    site.function.as_ref().is_some_and(is_public)
}
