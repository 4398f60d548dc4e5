//! Shrinks an input before it is grouped or hashed, by dropping rows that can change no result.

use super::super::bits::Bits;
use super::super::canon::Seal;
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Input, Operator, Relation, Role};
use super::super::term::{Kind, Term};
use super::is_factor;
use crate::plan::Op;

impl Graph {
    /// For each grouped input or mark, the block with that input cut down to the join keys that
    /// another input has left after its filters.
    pub fn semi_join_reductions(&mut self, block: &Operator) -> Vec<Operator> {
        let mut offers = Vec::new();
        for (at, input) in block.body.inputs.iter().enumerate().filter(|(_, it)| it.args.is_empty())
        {
            if input.role != Role::Mark && self.table_of(input.class).is_some() {
                continue;
            }
            for source in
                block.body.inputs.iter().filter(|it| is_factor(it) && it.label != input.label)
            {
                if let Some(relation) = self.reduced(&block.body, input, source) {
                    let mut offer = block.clone();
                    self.replace_input(&mut offer, at, relation);
                    offers.push(offer);
                }
            }
        }
        offers.extend(self.reduced_by_all(block));
        offers
    }

    /// The block with each mark on a join cut down to the keys that its own inner joins leave.
    fn reduced_by_all(&mut self, block: &Operator) -> Option<Operator> {
        let is_target = |graph: &Self, it: &Input| {
            it.role == Role::Mark && it.args.is_empty() && graph.table_of(it.class).is_none()
        };
        let labels: Vec<_> =
            block.body.inputs.iter().filter(|it| is_factor(it)).map(|it| it.label).collect();
        let hazards = Bits::FALLIBLE | Bits::TIES;
        let mut source = block.body.clone();
        source.inputs.iter().find(|input| is_target(self, input))?;
        source.inputs.retain(is_factor);
        source.filter.retain(|term| self.reads_only(*term, &labels) && self.is_movable(*term));
        if source.filter.is_empty()
            || source.inputs.iter().any(|it| self.class(it.class).bits.meets(hazards))
        {
            return None;
        }
        let mut offer = None;
        for (at, input) in block.body.inputs.iter().enumerate() {
            let mut pairs = input
                .on
                .iter()
                .filter_map(|term| self.equated_columns(*term))
                .flat_map(|[a, b]| [[a, b], [b, a]]);
            let fits = |[own, key]: &[Term; 2]| {
                self.terms.label(*own) == Some(input.label) && self.reads_only(*key, &labels)
            };
            let Some([own, key]) = pairs.find(fits).filter(|_| is_target(self, input)) else {
                continue;
            };
            let (mut keys, key) =
                self.seal(Relation { body: source.clone(), columns: vec![key] }, Seal::Columns);
            keys.label = self.fresh_label();
            let Kind::Column(_, position) = self.terms.kind(key[0]) else { continue };
            let key = self.columns(&keys)[position as usize];
            let on = vec![self.terms.test(Op::Eq, [own, key])];
            let filter = vec![self.terms.flag(keys.label)];
            let whole = Input { role: Role::Inner, on: Vec::new(), source: None, ..input.clone() };
            let inputs = vec![whole, Input { role: Role::Mark, on, ..keys }];
            let relation = Relation { body: Body { inputs, filter }, columns: self.columns(input) };
            self.replace_input(offer.get_or_insert_with(|| block.clone()), at, relation);
        }
        offer
    }

    fn reduced(&mut self, body: &Body, input: &Input, source: &Input) -> Option<Relation> {
        self.table_of(source.class)?;
        let filter = self.own_conjuncts(body, source);
        if filter.is_empty() || self.class(source.class).bits.meets(Bits::FALLIBLE | Bits::TIES) {
            return None;
        }
        let conjuncts = [&body.filter[..], &input.on].concat();
        let mut pairs = Vec::new();
        for (at, column) in self.columns(input).into_iter().enumerate() {
            // A left input's column in the filter says nothing of its matches.
            let direct = input
                .on
                .iter()
                .filter_map(|it| self.equated_columns(*it))
                .find(|it| it.contains(&column));
            let start = match input.role {
                Role::Inner => Some(column),
                _ => direct.and_then(|sides| {
                    sides.into_iter().find(|it| self.terms.label(*it) != Some(input.label))
                }),
            };
            let equal = start.map_or(Vec::new(), |start| {
                self.equal_columns(start, &conjuncts[..body.filter.len()])
            });
            pairs.extend(
                equal
                    .into_iter()
                    .find(|it| self.terms.label(*it) == Some(source.label))
                    .map(|it| (at, it)),
            );
        }
        (!pairs.is_empty()).then_some(())?;
        let mut target = match self.aggregate_of(input, &Grouping::Keyed) {
            Some((aggregate, keys)) => {
                pairs.retain(|(at, _)| {
                    *at < keys
                        && matches!(self.terms.kind(aggregate.outputs[*at]), Kind::Column(..))
                });
                aggregate
            }
            None if input.role == Role::Mark && self.table_of(input.class).is_some() => {
                self.read(input.class, Vec::new()).into()
            }
            None => return None,
        };
        // Either it was reduced before, or it joins with that table itself.
        let repeats =
            target.body.inputs.iter().any(|it| self.find(it.class) == self.find(source.class));
        (!pairs.is_empty() && !repeats).then_some(())?;
        let mut copy = Input { role: Role::Mark, label: self.fresh_label(), ..source.clone() };
        let columns = self.columns(&copy);
        let matches: Vec<Term> = pairs
            .iter()
            .map(|(at, it)| self.terms.test(Op::Eq, [target.outputs[*at], *it]))
            .collect();
        let on = filter.into_iter().chain(matches);
        copy.on =
            on.map(|term| self.terms.substitute(term, source.label, &columns, None)).collect();
        target.body.filter.push(self.terms.flag(copy.label));
        target.body.inputs.push(copy);
        Some(self.build(target))
    }

    /// The block with each table that a mark reads grouped by the columns that its ON equates.
    pub fn distinct_marks(&mut self, block: &Operator) -> Vec<Operator> {
        let marks = block.body.inputs.iter().enumerate().filter(|(_, it)| it.role == Role::Mark);
        marks.filter_map(|(at, _)| self.distinct_mark(block, at)).collect()
    }

    fn distinct_mark(&mut self, block: &Operator, at: usize) -> Option<Operator> {
        let input = &block.body.inputs[at];
        self.table_of(input.class)?;
        let (filter, on): (Vec<Term>, Vec<Term>) =
            input.on.iter().partition(|it| self.reads_only(**it, &[input.label]));
        let body = Body {
            inputs: vec![Input { role: Role::Inner, on: Vec::new(), ..input.clone() }],
            filter,
        };
        let keys = self.variables_of(&body, on.iter().copied());
        let sound = !keys.is_empty() && on.iter().all(|it| self.equated_columns(*it).is_some());
        (sound && !self.determines_row(&body, &keys)).then_some(())?;
        let grouped = self.grouped(body, &keys, &[]);
        let (new, columns) = self.seal(grouped, Seal::Columns);
        let flags = [input.label, new.label].map(|label| self.terms.flag(label));
        let mut offer = block.clone();
        offer.body.inputs[at] = Input { role: Role::Mark, on, ..new };
        let relation =
            Relation { body: Body::default(), columns: [&columns, &flags[1..]].concat() };
        self.read_instead(&mut offer, &[], &[&keys, &flags[..1]].concat(), relation);
        Some(offer)
    }

    /// The block with its semi joins on tables as joins, under a grouping that gives each row once.
    /// A join can build on either side, which a semi join in SQL cannot.
    pub fn semi_joins_as_joins(&mut self, block: &Operator) -> Option<Operator> {
        block.body.inputs.iter().find(|input| input.role == Role::Mark)?;
        let mut body = block.body.clone();
        let mut identity = Vec::new();
        for input in &mut body.inputs {
            if input.role != Role::Mark {
                let key = self.table_of(input.class)?.unique.first()?.clone();
                let columns = self.columns(input);
                identity.extend(key.iter().map(|at| columns[*at]));
                continue;
            }
            let flag = self.terms.flag(input.label);
            let reads = |term: &Term| *term != flag && self.terms.mentions(*term, input.label);
            let others = block.body.inputs.iter().filter(|it| it.label != input.label);
            let mut elsewhere = others
                .flat_map(|it| it.on.iter().chain(&it.args))
                .copied()
                .chain(block.head_terms());
            if self.table_of(input.class).is_some()
                && body.filter.contains(&flag)
                && !body.filter.iter().any(reads)
                && !elsewhere.any(|term| self.terms.mentions(term, input.label))
            {
                body.filter.retain(|term| *term != flag);
                body.filter.append(&mut input.on);
                input.role = Role::Inner;
            }
        }
        let changed = body.inputs.iter().zip(&block.body.inputs).any(|(a, b)| a.role != b.role);
        let movable = block.body.terms().all(|term| self.is_movable(term));
        (changed && movable && self.determines_row(&block.body, &identity)).then_some(())?;
        let mut keys = self.variables_of(&body, block.head_terms());
        for at in (0..identity.len()).rev() {
            let others = [&keys, &identity[..at]].concat();
            if !self.determines_row(&block.body, &others) && !keys.contains(&identity[at]) {
                keys.push(identity[at]);
            }
        }
        keys.iter().all(|key| self.terms.ty(*key).has_equality()).then_some(())?;
        let grouped = self.grouped(body, &keys, &[]);
        let mut offer = Operator { body: Body::default(), ..block.clone() };
        self.read_instead(&mut offer, &[], &keys, grouped);
        Some(offer)
    }
}
