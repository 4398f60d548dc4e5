//! Databases that respect a schema: random ones, ones planted so that a plan returns rows, and
//! small changes to either. The same seed gives the same databases.

mod constants;
mod guess;
mod pattern;
mod plant;
mod solve;
mod world;

use std::sync::Arc;

use fastrand::Rng;

use self::plant::Planter;
use self::world::World;
use super::sample::{self, Draw};
use crate::eval::{Budget, Database, Layout, typed};
use crate::plan::{Catalog, Rel, Table, Value};

/// The most copies of one row that are made to pass a LIMIT or a HAVING count.
const MAX_COPIES: i64 = 120;

/// The most rows that are planted for one group.
const MAX_GROUP: usize = 25;

/// A database for `tables` with up to `most` rows in each, parents of other rows aside.
pub(crate) fn random_database<'a>(
    tables: impl IntoIterator<Item = &'a Arc<Table>>,
    catalog: &dyn Catalog,
    most: usize,
    seed: u64,
) -> Database {
    let scans: Vec<_> = tables
        .into_iter()
        .map(|table| (table.clone(), (0..table.columns.len()).collect()))
        .collect();
    Generator::new(Layout::new(scans.iter(), catalog), &[], seed)
        .random(most, &mut Budget::new(u64::MAX, None))
}

pub(super) struct Generator<'p> {
    layout: Arc<Layout>,
    /// Each plan, and how many conditions its last planting had.
    plans: Vec<(&'p Rel, usize)>,
    constants: Vec<Value>,
    /// Whether `constants` holds only the few of many that are suspected to matter.
    is_focused: bool,
    /// The constants that could be numbers of rows.
    counts: Vec<usize>,
    /// Whether the likely databases have failed, so that odd ones are worth a try.
    pub(super) is_late: bool,
    pub(super) rng: Rng,
}

impl<'p> Generator<'p> {
    pub fn new(layout: Arc<Layout>, plans: &[&'p Rel], seed: u64) -> Self {
        let constants = Vec::from_iter(constants::all(plans));
        let counts =
            constants.iter().filter_map(Value::as_integer).filter(|n| (2..MAX_COPIES).contains(n));
        let counts = counts.map(|n| n as usize).collect();
        let plans = plans.iter().map(|plan| (*plan, 1)).collect();
        Self {
            layout,
            plans,
            constants,
            is_focused: false,
            is_late: false,
            counts,
            rng: Rng::with_seed(seed),
        }
    }

    /// A generator that aims at the place where two wide plans differ; `None` for other plans.
    pub fn focused(layout: Arc<Layout>, plans: [&'p Rel; 2], seed: u64) -> Option<Self> {
        let constants = constants::suspects(plans);
        (!constants.is_empty()).then(|| Self {
            constants,
            is_focused: true,
            ..Self::new(layout, &plans, seed)
        })
    }

    /// Up to `most` unrelated rows in each table that is read; some tables stay empty.
    pub fn random(&mut self, most: usize, budget: &mut Budget) -> Database {
        let mut world = World::new(&self.layout, &mut self.rng, budget);
        for (table, layout) in self.layout.tables.iter().enumerate() {
            let count = if world.chance(0.1) {
                0
            } else {
                world.rng.usize(1..=most).max(world.rng.usize(1..=most))
            };
            for _ in 0..count {
                let first = world.add_row(table);
                for cell in (0..layout.read.len()).filter(|at| layout.read[*at]) {
                    if world.chance(0.2) {
                        set_near_constant(&mut world, first + cell, &self.constants);
                    }
                }
                if layout.table.unique.is_empty() && world.chance(0.15) {
                    copy_row(&mut world, table, first);
                }
            }
        }
        world.finish(budget)
    }

    /// The rows that one to three output rows of the plans need.
    pub(super) fn planted(&mut self, budget: &mut Budget) -> Database {
        let mut planter = Planter::new(World::new(&self.layout, &mut self.rng, budget));
        let rng = &mut *planter.world.rng;
        let (plantings, mut side) =
            (rng.one_of(&[1, 1, 1, 2, 2, 3]), rng.usize(..self.plans.len()));
        planter.keep = rng.one_of(&[0.0, 0.3, 0.6, 0.8]);
        planter.share = rng.one_of(&[0.0, 0.0, 0.0, 0.2, 0.5, 1.0]);
        planter.growth = rng.one_of(&[0.3, 0.3, 0.6]);
        let size =
            rng.choice(&self.counts).filter(|count| **count <= MAX_GROUP && rng.u8(..8) == 0);
        planter.size = size.map(|count| count + rng.usize(..2));
        for _ in 0..plantings {
            if planter.world.chance(0.3) {
                side = planter.world.rng.usize(..self.plans.len());
            }
            let (plan, atoms) = &mut self.plans[side];
            planter.atoms = 0;
            planter.broken = planter.world.chance(0.3).then(|| planter.world.rng.usize(..*atoms));
            planter.row(plan);
            *atoms = planter.atoms.max(1);
        }
        let mut world = planter.world;
        if self.is_focused {
            world.wishes.retain(|wish| wish.term.has_operand_in(&self.constants));
        }
        if world.chance(if self.is_focused { 0.6 } else { 0.2 }) {
            for (table, layout) in self.layout.tables.iter().enumerate() {
                for first in world.rows[table].clone() {
                    for at in (0..layout.read.len()).filter(|at| layout.read[*at]) {
                        if world.rng.bool() {
                            set_near_constant(&mut world, first + at, &self.constants);
                        }
                    }
                }
            }
        }
        world.finish(budget)
    }

    /// `database` after a few small changes.
    pub(super) fn mutated(&mut self, database: &Database, budget: &mut Budget) -> Database {
        let mut world = World::new(&self.layout, &mut self.rng, budget);
        let mut rows = Vec::new();
        for (table, contents) in database.rows.iter().enumerate() {
            rows.extend(
                contents.iter().map(|row| (table, world.push_row(table, row.iter().cloned()))),
            );
        }
        // Many copies make groups of different sizes.
        let changes = world.rng.one_of(&[1, 1, 1, 2, 2, 3, 5, 8]);
        for _ in 0..changes {
            let Some(&(table, mut first)) = world.rng.choice(&rows) else { break };
            let layout = &self.layout.tables[table];
            let read: Vec<usize> = (0..layout.read.len()).filter(|at| layout.read[*at]).collect();
            if self.is_late && world.chance(0.2) {
                read.iter().for_each(|at| world.stray(first + at));
            }
            match world.rng.u8(..12) {
                _ if changes > 3 => {
                    first = copy_row(&mut world, table, first);
                    rows.push((table, first));
                }
                0 => world.rows[table].retain(|row| *row != first),
                1..=4 => first = copy_row(&mut world, table, first),
                5 if world.chance(0.4) => {
                    let count = world
                        .rng
                        .choice(&self.counts)
                        .map_or(2, |count| count + world.rng.usize(..2));
                    let varied = world.rng.choice(&read).filter(|_| world.rng.bool());
                    let unread = |key: &'_ Vec<usize>| {
                        key.iter().min_by_key(|at| layout.read[**at]).copied()
                    };
                    for serial in 1..count.min(if rows.len() > 12 { 25 } else { count }) {
                        let copy = copy_row(&mut world, table, first);
                        for at in
                            layout.distinct_columns().filter_map(unread).chain(varied.copied())
                        {
                            let cell = &mut world.cells[copy + at];
                            cell.value = sample::after(&cell.value, cell.ty, serial as i64);
                        }
                    }
                    continue;
                }
                _ => {}
            }
            let Some(cell) = world.rng.choice(&read).map(|at| first + at) else { continue };
            match world.rng.u8(..9) {
                8 => world.respell(cell),
                0..=3 if changes > 3 => {}
                _ if changes > 3 => world.reroll(cell, 4),
                0 => world.set(cell, &Value::Null),
                1 | 2 => world.nudge(cell),
                3 => world.reroll(cell, 8),
                4 | 6 => set_near_constant(&mut world, cell, &self.constants),
                5 => {
                    let other = world.cells[world.rng.usize(..world.cells.len())].value.clone();
                    world.set(cell, &other);
                }
                _ => {}
            }
        }
        world.finish(budget)
    }
}

fn copy_row(world: &mut World, table: usize, first: usize) -> usize {
    let width = world.layout.tables[table].read.len();
    let values: Vec<Value> =
        (first..first + width).map(|cell| world.cell(cell).value.clone()).collect();
    world.push_row(table, values)
}

fn set_near_constant(world: &mut World, cell: usize, constants: &[Value]) {
    if world.budget.is_exhausted() {
        return;
    }
    let ty = typed::held_as(world.cell(cell).ty);
    let of_kind = |value: &&Value| match value {
        _ if ty.is_opaque() => true,
        Value::String(_) => ty.is_string(),
        Value::Exact(_) | Value::Float(_) => ty.is_number(),
        _ => !ty.is_string() && !ty.is_number(),
    };
    if world.chance(0.4)
        && let Some(value) = sample::suggested(constants, ty, world.rng)
    {
        world.set(cell, &value);
    } else if let Some(value) = (0..4).find_map(|_| world.rng.choice(constants).filter(of_kind)) {
        world.set(cell, value);
        if world.chance(0.4) {
            world.nudge(cell);
        }
    }
}
