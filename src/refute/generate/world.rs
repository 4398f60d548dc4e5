//! Rows whose cells are still being chosen, and the conditions that they should meet.

use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;

use crate::eval::{
    Budget, Database, Layout, TableLayout, as_referenced, compute, number, order, surcharge, typed,
};
use crate::plan::{Attribute, Column, DataType, Float, Op, Rex, RexKind, Shape, Value};
use crate::refute::sample::{self, Draw};
use crate::tree::grow;

/// The work allowed for one database.
const MAX_WORK: u64 = 1_000_000;
/// A term with more nodes than this is given up on.
const MAX_TERM: usize = 1000;
/// No more parent rows than this are made up.
const MAX_PARENTS: usize = 400;

/// An expression over cells. NULL stands for whatever cannot be modelled.
#[derive(Clone)]
pub(super) enum Term {
    Cell(usize),
    Constant(Value),
    Call(Rc<TermCall>),
}

pub(super) struct TermCall {
    pub op: Op,
    pub args: Vec<Term>,
    pub types: Vec<DataType>,
    pub ty: DataType,
    size: usize,
}

impl Term {
    pub const NULL: Self = Self::Constant(Value::Null);

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    /// Whether one of the values is an operand of this call.
    pub fn has_operand_in(&self, values: &[Value]) -> bool {
        let is_among = |arg: &Self| matches!(arg, Self::Constant(value) if values.contains(value));
        matches!(self, Self::Call(call) if call.args.iter().any(is_among))
    }

    fn size(&self) -> usize {
        if let Self::Call(call) = self { call.size } else { 1 }
    }
}

#[derive(Clone)]
pub(super) struct Cell {
    pub value: Value,
    pub ty: DataType,
    /// The type of the values that it draws, if they are to be the text of another.
    like: DataType,
    pub nullable: bool,
    /// Whether a goal chose the value.
    pub pinned: bool,
    /// The cell whose value this one shares; itself if none.
    leader: usize,
}

/// A condition and the truth value that it should have.
#[derive(Clone)]
pub(super) struct Goal {
    pub term: Term,
    pub wanted: Option<bool>,
}

pub(super) struct World<'a> {
    pub layout: &'a Arc<Layout>,
    pub rng: &'a mut Rng,
    pub cells: Vec<Cell>,
    /// For each table, the first cell of each row.
    pub rows: Vec<Vec<usize>>,
    pub goals: Vec<Goal>,
    /// Goals that are tried once, before the others.
    pub wishes: Vec<Goal>,
    /// How many plain values a random cell chooses from.
    pub spread: i64,
    /// How often a random cell is NULL.
    null_rate: f32,
    /// The type whose values the strings spell.
    texts: DataType,
    pub budget: Budget,
}

impl<'a> World<'a> {
    pub fn new(layout: &'a Arc<Layout>, rng: &'a mut Rng, budget: &Budget) -> Self {
        let (spread, null_rate) = (rng.one_of(&[2, 3, 3, 4, 8]), rng.one_of(&[0.0, 0.1, 0.2, 0.4]));
        let texts = match rng.u8(..16) {
            0 | 1 => DataType::Integer,
            2 => DataType::Date,
            _ => DataType::TEXT,
        };
        let rows = vec![Vec::new(); layout.tables.len()];
        let (cells, goals, wishes) = (Vec::with_capacity(64), Vec::new(), Vec::new());
        Self {
            layout,
            rng,
            cells,
            rows,
            goals,
            wishes,
            spread,
            null_rate,
            texts,
            budget: budget.renewed(MAX_WORK),
        }
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.rng.f32() < probability
    }

    pub fn leader(&self, mut cell: usize) -> usize {
        while self.cells[cell].leader != cell {
            cell = self.cells[cell].leader;
        }
        cell
    }

    pub fn cell(&self, cell: usize) -> &Cell {
        &self.cells[self.leader(cell)]
    }

    /// Gives a cell the value, if it can hold it or one near it.
    pub fn set(&mut self, cell: usize, value: &Value) {
        let leader = self.leader(cell);
        let cell = &mut self.cells[leader];
        if let Some(value) =
            sample::fit(value, cell.ty).filter(|value| cell.nullable || !value.is_null())
        {
            if let Value::String(text) = &value {
                self.budget.charge(text.len() / 4);
            }
            (cell.value, cell.pinned) = (value, true);
        }
    }

    /// Gives a cell a random value that is not NULL.
    pub fn reroll(&mut self, cell: usize, spread: i64) {
        let leader = self.leader(cell);
        let value = sample::random(self.cells[leader].like, spread, self.rng);
        self.put(leader, value);
    }

    /// Gives a cell a value of the type that it draws from.
    fn put(&mut self, cell: usize, value: Value) {
        let cell = &mut self.cells[cell];
        cell.value = match cell.like == cell.ty {
            true => value,
            false => sample::fit(&value, cell.ty).unwrap_or_else(|| sample::plain(cell.ty, 1)),
        };
    }

    /// Makes two cells share one value from now on, at the narrower of their types.
    pub fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        let (leader, other) = if self.cells[b].pinned || self.rng.bool() { (b, a) } else { (a, b) };
        let Cell { ty, like, nullable, value, .. } = self.cells[other].clone();
        self.cells[other].leader = leader;
        let cell = &mut self.cells[leader];
        cell.nullable &= nullable;
        if ty == cell.ty && like != ty && !cell.pinned {
            (cell.like, cell.value) =
                (like, if value.is_null() { cell.value.clone() } else { value.clone() });
        }
        if ty != cell.ty && (ty.widens_to(cell.ty) || ty.is_integer())
            || (cell.value.is_null() && !cell.nullable)
        {
            (cell.ty, cell.like, cell.value) = (ty, like, value);
        }
    }

    pub fn type_of(&self, term: &Term) -> DataType {
        match term {
            Term::Cell(cell) => self.cell(*cell).ty,
            Term::Call(call) => call.ty,
            Term::Constant(_) => DataType::Unknown,
        }
    }

    pub fn call(&mut self, op: Op, args: Vec<Term>, ty: DataType) -> Term {
        let types = args.iter().map(|arg| self.type_of(arg)).collect();
        self.typed_call(op, args, types, ty)
    }

    /// The same, where the types of the operands are known.
    pub fn typed_call(
        &mut self,
        op: Op,
        args: Vec<Term>,
        types: Vec<DataType>,
        ty: DataType,
    ) -> Term {
        let size = 1 + args
            .iter()
            .map(|arg| if arg.is_constant() { 0 } else { arg.size() })
            .sum::<usize>();
        let constant = args.iter().all(Term::is_constant);
        self.budget.charge(4 + args.len());
        let term = Term::Call(Rc::new(TermCall { op, args, types, ty, size }));
        match size {
            _ if constant => Term::Constant(self.value(&term)),
            MAX_TERM.. => Term::NULL,
            _ => term,
        }
    }

    /// The term's value now; NULL if it fails, or is too much work.
    pub fn value(&mut self, term: &Term) -> Value {
        match term {
            Term::Cell(cell) => self.cell(*cell).value.clone(),
            Term::Constant(value) => value.clone(),
            Term::Call(call) => {
                if self.budget.spend(1 + call.args.len()).is_err() {
                    return Value::Null;
                }
                let args: smallvec::SmallVec<[Value; 3]> =
                    grow(|| call.args.iter().map(|arg| self.value(arg)).collect());
                let paid = self.budget.spend(surcharge(call.op, &args));
                let value = paid.and_then(|()| compute(call.op, &args, &call.types, call.ty));
                value.ok().filter(|value| !value.is_uncomputed()).unwrap_or(Value::Null)
            }
        }
    }

    /// Adds a row with these values, and returns its first cell.
    pub fn push_row(&mut self, table: usize, values: impl IntoIterator<Item = Value>) -> usize {
        let first = self.cells.len();
        for (column, value) in self.layout.tables[table].table.columns.iter().zip(values) {
            let leader = self.cells.len();
            self.cells.push(Cell {
                value,
                ty: column.ty,
                like: if typed::held_as(column.ty).is_string() && self.texts != DataType::TEXT {
                    self.texts
                } else {
                    column.ty
                },
                nullable: column.nullable,
                pinned: false,
                leader,
            });
        }
        let layout = &self.layout.tables[table];
        for (key, parent) in layout.table.foreign_keys.iter().zip(&layout.parents) {
            for ((mine, theirs), parent) in
                key.columns.iter().zip(&key.referenced).zip(parent.iter().cycle())
            {
                let ty = self.layout.tables[*parent].table.columns[*theirs].ty;
                if self.cells[first + mine].ty.is_string()
                    && matches!(ty.shape(), Some(Shape::Dynamic(_)))
                {
                    self.cells[first + mine].like = ty;
                }
            }
        }
        self.budget.charge(2 * (self.cells.len() - first));
        self.rows[table].push(first);
        first
    }

    /// Adds a row that is random where a query reads it, and plain elsewhere.
    pub fn add_row(&mut self, table: usize) -> usize {
        let layout = &self.layout.tables[table];
        let serial = self.rows[table].len() as i64 + 1;
        let first = self.push_row(table, std::iter::repeat(Value::Null));
        for (at, column) in layout.table.columns.iter().enumerate() {
            if layout.read[at] && !(column.nullable && self.chance(self.null_rate)) {
                self.reroll(first + at, self.spread);
            } else if !column.nullable || (!layout.read[at] && layout.apart.concat().contains(&at))
            {
                let is_key = layout.distinct_columns().any(|key| key.last() == Some(&at));
                let cell = &mut self.cells[first + at];
                cell.like = if cell.like == self.texts { cell.ty } else { cell.like };
                let value = sample::plain(cell.like, if is_key { serial } else { 1 });
                self.put(first + at, value);
            }
        }
        for (columns, check) in &layout.table.checks {
            let term = self.check(check, columns, first);
            let negated = self.call(Op::Not, vec![term], DataType::Boolean);
            let broken = self.call(Op::IsTrue, vec![negated], DataType::Boolean);
            self.goals.push(Goal { term: broken, wanted: Some(false) });
        }
        first
    }

    /// The term for an expression over the row that starts at the cell `first`.
    pub fn check(&mut self, rex: &Rex, columns: &[Attribute], first: usize) -> Term {
        match rex.kind() {
            RexKind::Literal(value) => Term::Constant(typed::literal(value, rex.ty())),
            RexKind::Column(read) => columns
                .iter()
                .position(|column| column.id == read.id)
                .map_or(Term::NULL, |at| Term::Cell(first + at)),
            RexKind::Call(op, args) => {
                let args =
                    grow(|| args.iter().map(|arg| self.check(arg, columns, first)).collect());
                self.typed_call(*op, args, rex.operands().iter().map(Rex::ty).collect(), rex.ty())
            }
            _ => Term::NULL,
        }
    }

    fn same_values(&self, a: usize, mine: &[usize], b: usize, theirs: &[usize]) -> bool {
        mine.iter().zip(theirs).all(|(mine, theirs)| {
            let (mine, theirs) = (self.cell(a + mine), self.cell(b + theirs));
            !mine.value.is_null()
                && match mine.ty == theirs.ty {
                    true => typed::order_as(&mine.value, &theirs.value, mine.ty).is_eq(),
                    false => order(&as_referenced(&mine.value, mine.ty, theirs.ty), &theirs.value)
                        .is_eq(),
                }
        })
    }

    /// Makes two rows with one key either two keys or one row. Returns whether there were any.
    pub fn separate_keys(&mut self) -> bool {
        let mut changed = false;
        for (table, layout) in self.layout.tables.iter().enumerate() {
            for key in layout.distinct_columns() {
                for later in (1..self.rows[table].len()).rev() {
                    if self.budget.spend(later).is_err() {
                        return false;
                    }
                    let row = self.rows[table][later];
                    let twin = self.rows[table][..later]
                        .iter()
                        .find(|other| self.same_values(row, key, **other, key));
                    let Some(&twin) = twin else { continue };
                    changed = true;
                    let free = key
                        .iter()
                        .flat_map(|at| [(row + at, twin + at, *at), (twin + at, row + at, *at)]);
                    let free = free.filter(|(cell, other, _)| {
                        !self.cell(*cell).pinned && self.leader(*cell) != self.leader(*other)
                    });
                    // A column that no query reads is the safest to change.
                    if let Some((cell, ..)) = free.min_by_key(|(.., at)| layout.read[*at]) {
                        self.renumber(cell, table);
                    } else if self.chance(0.3)
                        && let Some(at) = self.rng.choice(key)
                        && self.leader(row + at) != self.leader(twin + at)
                    {
                        self.nudge(row + at);
                    } else {
                        (0..layout.read.len()).for_each(|at| self.unite(row + at, twin + at));
                        self.rows[table].remove(later);
                    }
                }
            }
        }
        changed
    }

    /// Gives a cell a plain value that the table's other rows are unlikely to have.
    pub fn renumber(&mut self, cell: usize, table: usize) {
        let (leader, rows) = (self.leader(cell), self.rows[table].len() as i64);
        let value = sample::plain(self.cells[leader].like, self.rng.i64(0..4 + rows * 3));
        self.put(leader, value);
    }

    /// Moves a cell to a neighbouring value.
    pub fn nudge(&mut self, cell: usize) {
        let Cell { value, ty, .. } = self.cell(cell).clone();
        match sample::beside(&value, ty, self.rng.bool(), self.rng) {
            Some(value) => self.set(cell, &value),
            None => self.reroll(cell, self.spread),
        }
    }

    /// Gives a string another spelling, which a conversion or a collation may take for the same.
    pub fn respell(&mut self, cell: usize) {
        let Value::String(text) = &self.cell(cell).value else { return };
        let text = match text.starts_with(|first: char| first.is_ascii_digit()) {
            true if text.len() == 10 && text.contains('-') => format!("{text} 00:00:01"),
            true => format!("0{text}"),
            false => text.to_ascii_uppercase(),
        };
        self.set(cell, &Value::String(text.into()));
    }

    /// Now and then gives a number another class, where its column holds any.
    pub fn stray(&mut self, cell: usize) {
        let Cell { value, ty, .. } = self.cell(cell).clone();
        if let (Ok(number), Some(Shape::Dynamic(_))) = (number::to_float(&value), ty.shape()) {
            match self.rng.u8(..4) {
                0 => self.set(cell, &Value::Float(Float(number + 0.5))),
                1 => self.set(cell, &Value::String(format!("{number}x").into())),
                _ => {}
            }
        }
    }

    /// Adds the parent rows that foreign keys ask for.
    fn add_parents(&mut self) {
        let mut added = 0;
        for (table, layout) in self.layout.tables.iter().enumerate().rev() {
            let mut next = 0;
            while let Some(&row) = self.rows[table].get(next).filter(|_| added < MAX_PARENTS) {
                if self.budget.is_exhausted() {
                    return;
                }
                next += 1;
                for (key, parent) in layout.table.foreign_keys.iter().zip(&layout.parents) {
                    let cells = || key.columns.iter().map(|at| row + at);
                    if cells().any(|cell| self.cell(cell).value.is_null()) {
                        continue;
                    }
                    let Some(parent) = *parent else {
                        cells().for_each(|cell| self.set(cell, &Value::Null));
                        continue;
                    };
                    self.budget.charge(self.rows[parent].len());
                    if self.rows[parent]
                        .iter()
                        .any(|other| self.same_values(row, &key.columns, *other, &key.referenced))
                    {
                        continue;
                    }
                    added += 1;
                    let new = self.add_row(parent);
                    for (mine, theirs) in key.columns.iter().zip(&key.referenced) {
                        let value = self.cell(row + mine).value.clone();
                        self.set(new + theirs, &value);
                        if parent == table {
                            // The chain of parents ends here: at NULL if it may, else at the row itself.
                            self.set(new + mine, &value);
                            self.set(new + mine, &Value::Null);
                        }
                    }
                }
            }
        }
    }

    /// Meets the goals as far as it can, and keeps the rows that the constraints allow. Its work is
    /// charged to `budget`.
    pub fn finish(mut self, budget: &mut Budget) -> Database {
        self.solve();
        self.goals.clear();
        self.add_parents();
        if !self.goals.is_empty() {
            self.solve();
        }
        let table = |(layout, rows): (&TableLayout, &Vec<usize>)| {
            let row = |first: &usize| {
                let value = |(at, column): (usize, &Column)| match self.cell(first + at) {
                    cell if cell.ty == column.ty => cell.value.clone(),
                    cell => sample::fit(&cell.value, column.ty)
                        .unwrap_or_else(|| sample::plain(column.ty, 1)),
                };
                layout.table.columns.iter().enumerate().map(value).collect()
            };
            rows.iter().map(row).collect()
        };
        let rows = self.layout.tables.iter().zip(&self.rows).map(table).collect();
        let pairs: usize = self.rows.iter().map(|rows| rows.len().pow(2)).sum();
        self.budget.charge(pairs + 20);
        let database = Database::new(self.layout, rows, &mut self.budget);
        budget.charge(self.budget.spent());
        database
    }
}
