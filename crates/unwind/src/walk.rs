//! Walks the native frames, and puts the Python frames in place of the interpreter's.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashMapExt};

use crate::python::{self, Interpreter, PythonFrame};
use crate::rule::{PlainRule, Registers, Rule, Scratch, bytes_of_locals};
use crate::{Module, Target};

/// Of a deeper stack, this many native frames and as many Python frames are kept: the innermost.
pub(crate) const MAX_DEPTH: usize = 512;
/// When it is full, the cache of rules starts afresh.
const CACHED_RULES: usize = 3584;
const RECENT_MODULES: usize = 16;
const SHORTCUTS: usize = 1024;

/// All the memory that a walk needs, allocated once.
pub struct Walker {
    /// By the key of a [`NativeFrame`].
    code: HashMap<u64, Code>,
    /// The same for plain rules that were used lately, each in the one slot for its key.
    shortcuts: Box<[Shortcut]>,
    scratch: Scratch,
    /// Those that the target has named during this walk.
    modules: Vec<Module>,
    /// Innermost first, as is the next.
    native: Vec<NativeFrame>,
    python: Vec<PythonFrame>,
    is_complete: bool,
    pub(crate) interpreter: Option<Interpreter>,
    /// What to tell the user about an interpreter whose frames cannot be read.
    pub(crate) complaint: Option<String>,
}

/// What is known of one address in one binary.
#[derive(Clone, Copy)]
struct Code {
    rule: Option<Rule>,
    is_interpreter: bool,
}

#[derive(Clone, Copy, Default)]
struct Shortcut {
    key: u64,
    rule: PlainRule,
    is_interpreter: bool,
}

impl Shortcut {
    #[inline(always)]
    fn slot(key: u64) -> usize {
        (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SHORTCUTS.ilog2())) as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct NativeFrame {
    /// Within the instruction that runs: for a caller, its return address less one.
    pub address: u64,
    /// Stands for the binary and the place in it. 0 if the code is in no module.
    key: u64,
    /// Where its part of the stack ends.
    cfa: u64,
    is_interpreter: bool,
}

pub(crate) enum Frame<'w> {
    Native(&'w NativeFrame),
    Python(&'w PythonFrame),
    /// The callers from here on could not be found, or are too many.
    Missing,
}

impl Default for Walker {
    fn default() -> Self {
        Self {
            code: HashMap::with_capacity(CACHED_RULES),
            shortcuts: vec![Shortcut::default(); SHORTCUTS].into(),
            scratch: Scratch::new_in(),
            modules: Vec::with_capacity(RECENT_MODULES),
            native: Vec::with_capacity(MAX_DEPTH),
            python: Vec::with_capacity(MAX_DEPTH),
            is_complete: false,
            interpreter: None,
            complaint: None,
        }
    }
}

impl Walker {
    /// Finds the target's frames, for [`crate::StackTable::id`]. `skips_own` leaves out the innermost
    /// frames for as long as they are in one module.
    pub fn walk(&mut self, target: &mut impl Target, registers: Registers, skips_own: bool) {
        self.modules.clear();
        self.native.clear();
        self.python.clear();
        self.is_complete = self.walk_native(target, registers);
        if let Some(own) = self.modules.first().filter(|_| skips_own) {
            let count = self.native.iter().take_while(|frame| own.addresses.contains(&frame.address)).count();
            self.native.drain(..count);
        }
        if let Some(interpreter) = self.interpreter.as_ref().filter(|it| it.is_loaded(target)) {
            python::read_frames(target, interpreter, &mut self.python);
        }
    }

    /// Whether it reached the thread's outermost frame.
    fn walk_native(&mut self, target: &mut impl Target, mut registers: Registers) -> bool {
        let (mut address, mut was_guess) = (registers.ip, false);
        while self.native.len() < MAX_DEPTH {
            let (key, Code { rule, is_interpreter }) = self.look_up(target, address);
            if key == 0 && was_guess {
                return false;
            }
            was_guess = rule.is_none();
            if let Some(rule) = rule.as_ref().and_then(Rule::plain) {
                self.shortcuts[Shortcut::slot(key)] = Shortcut { key, rule, is_interpreter };
            }
            let rule = rule.unwrap_or(Rule::FRAME_POINTER);
            if registers.bp.is_none() && rule.needs_bp() {
                registers.bp = self.search_for_bp(target, address, rule, registers);
            }
            let caller = rule.apply(registers, |address| target.stack_word(address));
            let cfa = caller.map_or(registers.sp, |caller| caller.sp);
            self.native.push(NativeFrame { address, key, cfa, is_interpreter });
            let Some(caller) = caller.filter(|caller| caller.ip != 0) else {
                return rule.is_outermost() || caller.is_some();
            };
            (registers, address) = (caller, caller.ip - u64::from(!rule.is_signal));
            if !was_guess && !rule.is_signal {
                registers = self.take_shortcuts(target, registers);
                address = registers.ip - 1;
            }
        }
        false
    }

    /// Goes on for as long as the callers are in one module that is known, and have shortcuts. Each frame must wait
    /// for the one before, so a walk is as quick as this loop is short.
    #[inline]
    fn take_shortcuts(&mut self, target: &mut impl Target, mut registers: Registers) -> Registers {
        let Some(module) = self.modules.iter().find(|it| it.addresses.contains(&(registers.ip - 1))) else {
            return registers;
        };
        let (addresses, key_of_zero) = (module.addresses.clone(), module.key.wrapping_sub(module.bias));
        while self.native.len() < MAX_DEPTH {
            let address = registers.ip - 1;
            let key = key_of_zero.wrapping_add(address);
            let Shortcut { key: found, rule, is_interpreter } = self.shortcuts[Shortcut::slot(key)];
            if found != key || !addresses.contains(&address) {
                break;
            }
            let Some(caller) = rule.apply(registers, |at| target.stack_word(at)).filter(|it| it.ip != 0)
            else {
                break;
            };
            self.native.push(NativeFrame { address, key, cfa: caller.sp, is_interpreter });
            registers = caller;
        }
        registers
    }

    #[inline]
    fn look_up(&mut self, target: &mut impl Target, address: u64) -> (u64, Code) {
        let known = self.modules.iter().rposition(|module| module.addresses.contains(&address));
        let Some(index) = known.or_else(|| self.add_module(target, address)) else {
            return (0, Code { rule: None, is_interpreter: false });
        };
        let module = &self.modules[index];
        let key = module.key.wrapping_add(address.wrapping_sub(module.bias));
        let code = self.code.get(&key).copied();
        (key, code.unwrap_or_else(|| self.learn(index, address, key)))
    }

    fn add_module(&mut self, target: &mut impl Target, address: u64) -> Option<usize> {
        let module = target.module(address)?;
        self.modules.truncate(RECENT_MODULES - 1);
        self.modules.push(module);
        Some(self.modules.len() - 1)
    }

    #[cold]
    fn learn(&mut self, index: usize, address: u64, key: u64) -> Code {
        let module = &self.modules[index];
        let rule = Rule::find(&module.elf, address.wrapping_sub(module.bias), &mut self.scratch);
        let is_known = self.interpreter.as_ref().is_some_and(|it| it.is_in(module));
        let found = if is_known { None } else { Interpreter::find(module) };
        let code = Code { rule, is_interpreter: is_known || matches!(found, Some(Ok(_))) };
        match found {
            Some(Ok(interpreter)) => self.interpreter = Some(interpreter),
            Some(Err(complaint)) => self.complaint = Some(complaint),
            None => {}
        }
        if self.code.len() == CACHED_RULES {
            self.code.clear();
        }
        self.code.insert(key, code);
        code
    }

    /// Tries each word above the function's locals for its frame pointer, until the callers make sense.
    #[cold]
    fn search_for_bp(
        &mut self,
        target: &mut impl Target,
        at: u64,
        rule: Rule,
        from: Registers,
    ) -> Option<u64> {
        const SEARCHED_BYTES: u64 = 16 << 10;
        const CONVINCING_DEPTH: usize = 8;
        let module = target.module(at)?;
        let lowest = from.sp.checked_add(bytes_of_locals(&module.elf, at.wrapping_sub(module.bias)))?;
        (lowest..lowest.checked_add(SEARCHED_BYTES)?).step_by(8).find(|&bp| {
            let (mut rule, mut registers) = (rule, Registers { bp: Some(bp), ..from });
            for depth in 0..CONVINCING_DEPTH {
                let Some(caller) = rule.apply(registers, |address| target.stack_word(address)) else {
                    return rule.is_outermost() && depth > 1;
                };
                let Some(next) = self.look_up(target, caller.ip.wrapping_sub(1)).1.rule else { return false };
                (rule, registers) = (next, caller);
            }
            true
        })
    }

    /// Equal for equal stacks.
    #[inline]
    pub fn hash(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(
            (self.native.len() as u64) << 32 | (self.python.len() as u64) << 1 | u64::from(self.is_complete),
        );
        self.native.iter().for_each(|frame| hasher.write_u64(frame.key));
        self.python.iter().for_each(|frame| hasher.write_u64(frame.key));
        hasher.finish()
    }

    /// The frames of the last walk, innermost first.
    pub(crate) fn frames(&self) -> Vec<Frame<'_>> {
        let mut frames = Vec::new();
        let mut python = self.python.as_slice();
        let is_replaced = |frame: &NativeFrame| frame.is_interpreter && !self.python.is_empty();
        let outermost = self.native.iter().rposition(is_replaced).filter(|_| self.is_complete);
        for (index, frame) in self.native.iter().enumerate() {
            if !is_replaced(frame) {
                frames.push(Frame::Native(frame));
                continue;
            }
            let evaluates = self.interpreter.as_ref().is_some_and(|it| it.evaluator.contains(&frame.address));
            let count = match python.iter().rposition(|it| it.entered_at.is_some_and(|at| at < frame.cfa)) {
                _ if Some(index) == outermost => python.len(),
                Some(last) => last + 1,
                // Before Python 3.11, each Python frame has one call of the evaluator.
                None => usize::from(evaluates && python.iter().all(|it| it.entered_at.is_none())),
            };
            let (own, rest) = python.split_at(count.min(python.len()));
            frames.extend(own.iter().map(Frame::Python));
            python = rest;
        }
        frames.extend(python.iter().map(Frame::Python));
        frames.extend((!self.is_complete || self.python.len() == MAX_DEPTH).then_some(Frame::Missing));
        frames
    }
}
