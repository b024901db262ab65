//! What a schema declares of one value, and from that, of each of its members and items.
//!
//! A shape is a formula over schemas. Each way to choose among its alternatives is a *reading*, and what any reading
//! declares is kept. So `{"$ref": …, "description": …}` strips as its target does, and a choice between a bare object
//! and a detailed one keeps the object whole.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use regex::Regex;

use crate::StencilError;

/// Of references and combinations that apply to one value.
const HEIGHT_MAX: usize = 256;
const STEPS_MAX: usize = 20_000_000;
/// Bounds the memory that an input of ever new names can take.
const REMEMBERED_MAX: usize = 100_000;

pub(crate) type Id = usize;
/// No schema speaks of the value.
pub(crate) const ABSENT: Id = 0;
/// The schema `false`, which has no reading.
pub(crate) const NEVER: Id = 1;
/// The schema `true`.
pub(crate) const WHOLE: Id = 2;

#[derive(Clone)]
pub(crate) enum Shape<'a> {
    Absent,
    Own(Rc<Own<'a>>),
    All(Rc<[Id]>),
    Any(Rc<[Id]>),
}

/// One schema's keywords, less those that refer to others or combine them.
#[derive(Default)]
pub(crate) struct Own<'a> {
    /// For each [`Kind`], whether its `type` leaves that out.
    pub refuses: [bool; 2],
    /// For each [`Kind`], whether it says which members or items there are.
    pub declares: [bool; 2],
    /// A `const` or an `enum` spells out the whole value.
    pub is_pinned: bool,
    pub properties: HashMap<&'a str, Id>,
    pub patterns: Vec<(Regex, Id)>,
    /// The steps that trying all the patterns on a short name takes.
    pub pattern_steps: usize,
    pub other_members: Option<Id>,
    pub required: HashSet<&'a str>,
    pub first_items: Vec<Id>,
    pub other_items: Option<Id>,
    pub items_min: usize,
    pub contains: Option<Id>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Object,
    Array,
}

#[derive(Clone, Copy)]
enum Step<'k> {
    Member(&'k str),
    Item(usize),
}

/// The readings that there are, as bits. Taken together, two readings give the higher.
type Readings = u8;
const UNSPOKEN: Readings = 1;
const BARE: Readings = 2;
const DETAILED: Readings = 4;
const PINNED: Readings = 8;

#[derive(Clone, Copy)]
struct Facts {
    /// For an object, for an array, and whatever the value is.
    readings: [Readings; 3],
    height: usize,
}

pub(crate) struct Shapes<'a> {
    shapes: Vec<(Shape<'a>, Option<Facts>)>,
    formulas: HashMap<(bool, Rc<[Id]>), Id>,
    /// Lower ids are the schema's own.
    first_formula: Id,
    members: HashMap<Id, HashMap<String, Id>>,
    members_remembered: usize,
    items: HashMap<(Id, usize), Id>,
    /// From this index on, all items are alike.
    longest_tuple: usize,
    steps: usize,
}

impl<'a> Shapes<'a> {
    pub fn new() -> Self {
        let fixed = [Shape::Absent, Shape::Any([].into()), Shape::Own(Rc::default())];
        Self {
            shapes: fixed.map(|shape| (shape, None)).into(),
            formulas: HashMap::new(),
            first_formula: 0,
            members: HashMap::new(),
            members_remembered: 0,
            items: HashMap::new(),
            longest_tuple: 0,
            steps: 0,
        }
    }

    pub fn add(&mut self, shape: Shape<'a>) -> Id {
        if let Shape::Own(own) = &shape {
            self.longest_tuple = self.longest_tuple.max(own.first_items.len()).max(own.items_min);
        }
        self.shapes.push((shape, None));
        self.shapes.len() - 1
    }

    /// Fills in a shape that had to have its id first, since others refer to it.
    pub fn define(&mut self, id: Id, shape: Shape<'a>) {
        self.shapes[id].0 = shape;
    }

    /// Finds any loop of references now, so that the error does not depend on the input.
    pub fn settle(&mut self) -> Result<(), StencilError> {
        self.first_formula = self.shapes.len();
        (0..self.shapes.len()).try_for_each(|id| self.facts(id, 0).map(drop))
    }

    pub fn is_declared(&mut self, id: Id) -> Result<bool, StencilError> {
        Ok(self.facts(id, 0)?.readings[2] & BARE != 0)
    }

    /// Also where no reading allows this kind of value: to refuse it is a validator's job.
    pub fn keeps_whole(&mut self, id: Id, kind: Kind) -> Result<bool, StencilError> {
        Ok(self.facts(id, 0)?.readings[kind as usize] & (BARE | DETAILED | PINNED) != DETAILED)
    }

    fn facts(&mut self, id: Id, depth: usize) -> Result<Facts, StencilError> {
        let too_high = || {
            StencilError::new(
                format!("The schema's references form a loop, or combine more than {HEIGHT_MAX} levels deep"),
                "A schema may refer to itself only from within a property or an item",
            )
        };
        let facts = match self.shapes[id].clone() {
            (_, Some(facts)) => return Ok(facts),
            _ if depth > HEIGHT_MAX => return Err(too_high()),
            (Shape::Absent, _) => Facts { readings: [UNSPOKEN; 3], height: 0 },
            (Shape::Own(own), _) => {
                let reading = |kind: usize| match (own.refuses[kind], own.declares[kind]) {
                    (true, _) => 0,
                    _ if own.is_pinned => PINNED,
                    (_, true) => DETAILED,
                    _ => BARE,
                };
                Facts { readings: [reading(0), reading(1), BARE], height: 0 }
            }
            (Shape::All(ids), _) => self.fold(&ids, depth, UNSPOKEN, together)?,
            (Shape::Any(ids), _) => self.fold(&ids, depth, 0, |left, right| left | right)?,
        };
        if facts.height > HEIGHT_MAX {
            return Err(too_high());
        }
        Ok(*self.shapes[id].1.insert(facts))
    }

    fn fold(
        &mut self,
        ids: &[Id],
        depth: usize,
        start: Readings,
        join: fn(Readings, Readings) -> Readings,
    ) -> Result<Facts, StencilError> {
        ids.iter().try_fold(Facts { readings: [start; 3], height: 0 }, |sum, id| {
            let next = self.facts(*id, depth + 1)?;
            let readings = [0, 1, 2].map(|kind| join(sum.readings[kind], next.readings[kind]));
            Ok(Facts { readings, height: sum.height.max(next.height + 1) })
        })
    }

    pub fn member(&mut self, id: Id, name: &str) -> Result<Id, StencilError> {
        if let Some(known) = self.members.get(&id).and_then(|names| names.get(name)) {
            return Ok(*known);
        }
        let inner = self.inside(id, Step::Member(name), &mut HashMap::new())?;
        if self.members_remembered < REMEMBERED_MAX {
            self.members_remembered += 1;
            self.members.entry(id).or_default().insert(name.into(), inner);
        }
        Ok(inner)
    }

    pub fn item(&mut self, id: Id, index: usize) -> Result<Id, StencilError> {
        let index = index.min(self.longest_tuple);
        if let Some(known) = self.items.get(&(id, index)) {
            return Ok(*known);
        }
        let inner = self.inside(id, Step::Item(index), &mut HashMap::new())?;
        if self.items.len() < REMEMBERED_MAX {
            self.items.insert((id, index), inner);
        }
        Ok(inner)
    }

    /// `seen` keeps a schema that is reached by many ways from being read as often.
    fn inside(&mut self, id: Id, step: Step<'_>, seen: &mut HashMap<Id, Id>) -> Result<Id, StencilError> {
        self.spend(1)?;
        if let Some(known) = seen.get(&id) {
            return Ok(*known);
        }
        let (is_choice, ids) = match self.shapes[id].0.clone() {
            Shape::Absent => return Ok(ABSENT),
            Shape::Own(own) => (false, self.declared_by(&own, step)?),
            ref formula @ (Shape::All(ref ids) | Shape::Any(ref ids)) => {
                let inner = ids.iter().map(|id| self.inside(*id, step, seen)).collect::<Result<_, _>>()?;
                (matches!(formula, Shape::Any(_)), inner)
            }
        };
        let inner = self.formula(is_choice, ids);
        seen.insert(id, inner);
        Ok(inner)
    }

    fn declared_by(&mut self, own: &Own<'_>, step: Step<'_>) -> Result<Vec<Id>, StencilError> {
        let mut ids = Vec::new();
        match step {
            Step::Member(name) => {
                self.spend(own.pattern_steps + (1 + own.pattern_steps) * (name.len() / 16))?;
                ids.extend(own.properties.get(name));
                ids.extend(own.patterns.iter().filter(|(it, _)| it.is_match(name)).map(|(_, id)| id));
                let other = own.other_members.filter(|_| ids.is_empty());
                ids.extend(other.into_iter().chain(own.required.contains(name).then_some(WHOLE)));
            }
            Step::Item(index) => {
                ids.extend(own.first_items.get(index).copied().or(own.other_items));
                ids.extend((index < own.items_min && ids.is_empty()).then_some(WHOLE));
                ids.extend(own.contains.map(|id| self.formula(true, vec![id, ABSENT])));
            }
        }
        // `false` declares nothing, and takes nothing away from what another schema declares.
        ids.retain(|id| *id != NEVER);
        Ok(ids)
    }

    /// Equal formulas get one id, so a recursive schema gives few however deep its input is.
    fn formula(&mut self, is_choice: bool, mut ids: Vec<Id>) -> Id {
        ids.sort_unstable();
        ids.dedup();
        let mut flat = Vec::new();
        for id in ids.iter().filter(|id| is_choice || **id != ABSENT) {
            let is_given = |inner: &Id| *inner == ABSENT || ids.binary_search(inner).is_ok();
            match (&self.shapes[*id].0, is_choice) {
                _ if *id < self.first_formula => flat.push(*id),
                (Shape::Any(inner), true) | (Shape::All(inner), false) => flat.extend(inner.iter()),
                // A choice among what applies anyway adds nothing.
                (Shape::Any(inner), false) if inner.iter().all(is_given) => {}
                _ => flat.push(*id),
            }
        }
        self.steps += flat.len();
        let mut ids = flat;
        ids.sort_unstable();
        ids.dedup();
        if ids.len() < 2 {
            return ids.pop().unwrap_or(ABSENT);
        }
        let key = (is_choice, Rc::<[Id]>::from(ids));
        if let Some(known) = self.formulas.get(&key) {
            return *known;
        }
        // A new formula takes memory, which is dearer than time.
        self.steps += 20;
        let id = self.add(if is_choice { Shape::Any(key.1.clone()) } else { Shape::All(key.1.clone()) });
        self.formulas.insert(key, id);
        id
    }

    fn spend(&mut self, steps: usize) -> Result<(), StencilError> {
        self.steps += steps;
        if self.steps > STEPS_MAX {
            let problem = format!("Matching this input to the schema takes more than {STEPS_MAX} steps");
            return Err(StencilError::new(
                problem,
                "Use fewer alternatives and patterns, or divide the input",
            ));
        }
        Ok(())
    }
}

/// Each reading of one with each of the other.
fn together(left: Readings, right: Readings) -> Readings {
    let each = |of: Readings| [UNSPOKEN, BARE, DETAILED, PINNED].into_iter().filter(move |bit| of & bit != 0);
    each(left).flat_map(|one| each(right).map(move |other| one.max(other))).fold(0, |all, bit| all | bit)
}
