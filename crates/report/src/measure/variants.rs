//! The names that fold into one region, as `layers.3` does into `layers.#`, and what each took.

use foldhash::HashMap;

use super::{Durations, Totals};

/// A model has fewer layers. More names are steps or requests, which have their slow instances instead.
const MAX_VARIANTS: usize = 256;
/// For all regions together.
pub const MAX_ALL_VARIANTS: usize = 1 << 16;

#[derive(Default)]
pub struct Variants {
    places: HashMap<String, u16>,
    pub list: Vec<Variant>,
    has_too_many: bool,
}

#[derive(Default)]
pub struct Variant {
    pub name: String,
    pub host: Durations,
    pub gpu: Durations,
}

impl Variants {
    /// `room` is how many more all regions may have.
    pub fn place(&mut self, name: &str, room: &mut usize) -> Option<u16> {
        if self.has_too_many {
            return None;
        }
        if let Some(&place) = self.places.get(name) {
            return Some(place);
        }
        if self.list.len() == MAX_VARIANTS || *room == 0 || name.len() > 256 {
            *room += self.list.len();
            *self = Self { has_too_many: true, ..Self::default() };
            return None;
        }
        *room -= 1;
        self.list.push(Variant { name: name.into(), ..Variant::default() });
        Some(*self.places.entry(name.into()).or_insert(self.list.len() as u16 - 1))
    }

    #[inline]
    pub fn note(&mut self, place: u16, totals: &Totals) {
        if let Some(variant) = self.list.get_mut(usize::from(place)) {
            variant.host.note(Some(totals.host_ns));
            variant.gpu.note(Some(totals.gpu_ns));
        }
    }
}
