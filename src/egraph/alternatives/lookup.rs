//! Moves an aggregate above the joins that only look up its keys, as a later aggregate or as a
//! window. Such a join keeps or drops whole groups, so it changes no group's result.

use super::super::bits::Bits;
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Label, Operator};
use super::super::term::{Kind, Term, WindowSpec};
use super::is_factor;
use crate::plan::{Frame, Op, WindowFunc};

impl Graph {
    /// Moves from `outer` to `inner` each filtered input of which `keys` pick at most one row.
    fn pull_lookups(&mut self, outer: &mut Body, inner: &mut Body, keys: &[Term]) -> bool {
        let before = inner.inputs.len();
        let is_exact = |key: &&Term| {
            self.terms.is_variable(**key) && self.terms.ty(**key).equality_is_identity()
        };
        let keys: Vec<Term> = keys.iter().filter(is_exact).copied().collect();
        for input in outer.inputs.clone().into_iter().filter(is_factor) {
            let mut filter = self.own_conjuncts(outer, &input);
            if filter.is_empty() || self.table_of(input.class).is_none() {
                continue;
            }
            for &key in &keys {
                let equal = self.equal_columns(key, &outer.filter);
                for column in equal
                    .into_iter()
                    .filter(|it| self.terms.label(*it) == Some(input.label))
                    .collect::<Vec<_>>()
                {
                    filter.push(self.terms.test(Op::Eq, [key, column]));
                }
            }
            let lookup = Body { inputs: vec![input], filter };
            if self.determines_row(&lookup, &[]) {
                outer.inputs.retain(|other| other.label != lookup.inputs[0].label);
                outer.filter.retain(|conjunct| !lookup.filter.contains(conjunct));
                inner.absorb(lookup);
            }
        }
        inner.inputs.len() > before
    }

    /// The block without one of its inputs, an aggregate whose terms now stand for its columns.
    fn dissolved(&mut self, block: &Operator, input: &Input, columns: &[Term]) -> Operator {
        let mut rest = block.clone();
        rest.body.inputs.retain(|other| other.label != input.label);
        for term in rest.terms_mut() {
            *term = self.terms.substitute(*term, input.label, columns, None);
        }
        rest
    }

    /// For each grouped input, the block with the lookups of its keys done before the grouping.
    pub fn lazy_aggregations(&mut self, block: &Operator) -> Vec<Operator> {
        let inputs = block
            .body
            .inputs
            .iter()
            .filter(|input| is_factor(input) && block.body.inputs.len() > 1);
        inputs.filter_map(|input| self.lazily(block, input)).collect()
    }

    fn lazily(&mut self, block: &Operator, input: &Input) -> Option<Operator> {
        let (Operator { mut body, outputs, .. }, keys) =
            self.aggregate_of(input, &Grouping::Keyed)?;
        // The calls keep their columns for now, so that none lands in a conjunct or another call.
        let mut columns = self.columns(input);
        let plain: Vec<Term> =
            outputs[..keys].iter().copied().filter(|key| self.terms.is_variable(*key)).collect();
        for (column, key) in
            columns.iter_mut().zip(&outputs[..keys]).filter(|(_, key)| plain.contains(key))
        {
            *column = *key;
        }
        let mut rest = self.dissolved(block, input, &columns);
        let own = body.inputs.len();
        self.pull_lookups(&mut rest.body, &mut body, &plain).then_some(())?;
        let lookups = Body { inputs: body.inputs[own..].to_vec(), filter: Vec::new() };
        let carried = self.variables_of(&lookups, rest.terms());
        carried.iter().all(|it| self.terms.ty(*it).has_equality()).then_some(())?;
        let grouped = self.grouped(body, &[&carried, &outputs[..keys]].concat(), &outputs[keys..]);
        self.read_instead(&mut rest, &[], &[carried, columns].concat(), grouped);
        Some(rest)
    }

    /// For each grouped input that reads what the block reads anyway, the block with a window in
    /// its place.
    pub fn aggregates_as_windows(&mut self, block: &Operator) -> Vec<Operator> {
        let inputs = block
            .body
            .inputs
            .iter()
            .filter(|input| is_factor(input) && block.body.inputs.len() > 1);
        inputs.filter_map(|input| self.as_window(block, input)).collect()
    }

    fn as_window(&mut self, block: &Operator, input: &Input) -> Option<Operator> {
        let (mut aggregate, keys) = self.aggregate_of(input, &Grouping::Keyed)?;
        let mut twins: Vec<Label> = Vec::new();
        for inner in &aggregate.body.inputs {
            let is_twin = |it: &&Input| {
                is_factor(it)
                    && self.find(it.class) == self.find(inner.class)
                    && !twins.contains(&it.label)
            };
            let repeatable = !self.class(inner.class).bits.meets(Bits::TIES);
            let twin =
                block.body.inputs.iter().find(is_twin).filter(|_| is_factor(inner) && repeatable);
            twins.push(twin.filter(|twin| twin.label != input.label)?.label);
        }
        self.relabel(&mut aggregate, &twins);
        let (partition, calls) = aggregate.outputs.split_at(keys);
        let mut columns = self.columns(input);
        let equalities =
            partition.iter().zip(&columns).map(|(key, it)| self.terms.test(Op::Eq, [*key, *it]));
        let needed: Vec<Term> = equalities.chain(aggregate.body.filter.iter().copied()).collect();
        let sound = keys > 0
            && partition.iter().all(|key| {
                self.terms.is_variable(*key) && self.terms.ty(*key).equality_is_identity()
            })
            && aggregate.terms().all(|term| self.is_movable(term))
            && self.afresh(|graph| {
                graph.enter(&block.body) && needed.iter().all(|it| graph.implies(*it))
            });
        sound.then_some(())?;
        let windows =
            calls.iter().map(|call| self.over(*call, partition)).collect::<Option<Vec<_>>>()?;
        columns[..keys].copy_from_slice(partition);
        let mut rest = self.dissolved(block, input, &columns);
        let inputs = rest.body.inputs.extract_if(.., |it| twins.contains(&it.label)).collect();
        let mut body = Body { inputs, filter: aggregate.body.filter.clone() };
        rest.body.filter.retain(|conjunct| !body.filter.contains(conjunct));
        self.pull_lookups(&mut rest.body, &mut body, partition);
        let carried = self.variables_of(&body, rest.terms());
        let window =
            self.build(Operator::new(Head::Window, body, [&carried[..], &windows].concat()));
        self.read_instead(&mut rest, &[], &[&carried, &columns[keys..]].concat(), window);
        Some(rest)
    }

    /// An aggregate call as a window call over whole partitions.
    fn over(&mut self, whole: Term, partition: &[Term]) -> Option<Term> {
        let (call, condition) = self.terms.unfiltered(whole);
        // Few engines have DISTINCT in a window.
        let Kind::Aggregate(func, false) = self.terms.kind(call) else { return None };
        let mut args = self.terms.operands(call);
        let kind = self.terms.window_kind(WindowSpec {
            func: WindowFunc::Aggregate(func),
            distinct: false,
            ignore_nulls: false,
            frame: Frame::DEFAULT,
            arguments: args.len(),
            partition: partition.len(),
        });
        args.push(condition.unwrap_or(Term::TRUE));
        args.extend_from_slice(partition);
        let window = self.terms.make(kind, self.terms.ty(whole), args);
        Some(self.terms.inherit(whole, window))
    }
}
