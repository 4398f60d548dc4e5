//! Branches of a union that read the same inputs are one select with an OR.

use super::super::value::{Val, View};
use crate::egraph::canon::Seal;
use crate::egraph::graph::Graph;
use crate::egraph::language::{Body, Head, Input, Operator, Relation, Role};
use crate::egraph::simplify::Reading;
use crate::egraph::term::{Kind, Term};
use crate::plan::Op;

super::helpers! {
    "joined-branches" (List List Scalar) -> List "The branches with two made one: two that differ only in their filters, or the halves of a left join. They must not overlap, unless the last operand is TRUE."
        joined_branches;
}

/// Unions with more branches than this are not searched for pairs.
const MOST_BRANCHES: usize = 16;

fn joined_branches(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (names, mut branches) = (args[0].terms()?, args[1].items().to_vec());
    (branches.len() <= MOST_BRANCHES).then_some(())?;
    let mut selects = Vec::new();
    for branch in &branches {
        let opened = graph.opened_view(branch.view()?)?;
        selects.push(Operator::from(graph.relation_of(&opened, &names)));
    }
    let may_overlap = args[2].term()? == Term::TRUE;
    let mut pairs =
        (0..selects.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let (first, second, joined) = pairs.find_map(|(first, second)| {
        Some((first, second, graph.join_branches(&selects[first], &selects[second], may_overlap)?))
    })?;
    branches.remove(second);
    branches[first] =
        View { body: joined.body, names: names.into_iter().zip(joined.columns).collect() }.into();
    Some(branches.into_iter().collect())
}

impl Graph {
    fn join_branches(&mut self, a: &Operator, b: &Operator, may_overlap: bool) -> Option<Relation> {
        self.join_selects(a, b, may_overlap)
            .or_else(|| self.as_left_join(a, b))
            .or_else(|| self.as_left_join(b, a))
            .or_else(|| {
                let [a, b] = may_overlap.then(|| self.over_common_inputs(a, b))??;
                self.join_selects(&a, &b, true)
            })
    }

    /// Two selects with the same inputs, and the same rows but for duplicates: what only one of them
    /// read becomes a mark.
    fn over_common_inputs(&mut self, a: &Operator, b: &Operator) -> Option<[Operator; 2]> {
        let is_plain = |input: &&Input| input.role == Role::Inner && input.args.is_empty();
        let mut unpaired: Vec<&Input> = a.body.inputs.iter().filter(is_plain).collect();
        let mut common = Vec::new();
        let label = |input: &Input| {
            let partner = unpaired.iter().position(|other| other.class == input.class);
            let Some(partner) = partner.filter(|_| is_plain(&input)) else { return input.label };
            common.push(unpaired.remove(partner).clone());
            common[common.len() - 1].label
        };
        let labels: Vec<_> = b.body.inputs.iter().map(label).collect();
        (!common.is_empty()).then_some(())?;
        let mut both = [a.clone(), b.clone()];
        self.relabel(&mut both[1], &labels);
        let mut inputs = common.clone();
        for select in &mut both {
            inputs.extend(self.rest_as_mark(select, &common)?);
        }
        both.iter_mut().for_each(|select| select.body.inputs = inputs.clone());
        Some(both)
    }

    /// Takes all but the `kept` inputs out of a select, and returns the mark, if any, that its filter
    /// now tests for them. It fails if the outputs need them.
    fn rest_as_mark(&mut self, select: &mut Operator, kept: &[Input]) -> Option<Option<Input>> {
        let own: Vec<Term> = kept.iter().flat_map(|input| self.columns(input)).collect();
        let read = self.variables_of(&select.body, select.outputs.iter().copied());
        let stand_ins = self.afresh(|graph| {
            graph.enter(&select.body).then_some(())?;
            let stand_in = |&column: &Term| {
                own.iter().copied().find(|&it| graph.known.rep(it) == graph.known.rep(column))
            };
            read.iter().map(stand_in).collect::<Option<Vec<Term>>>()
        })?;
        select.outputs.iter_mut().for_each(|term| *term = self.rename(*term, &read, &stand_ins));
        let Body { inputs, filter } = &mut select.body;
        let is_other = |input: &mut Input| kept.iter().all(|it| it.label != input.label);
        let inputs: Vec<Input> = inputs.extract_if(.., is_other).collect();
        if inputs.is_empty() {
            return Some(None);
        }
        let reads_other =
            |term: &mut Term| inputs.iter().any(|input| self.terms.mentions(*term, input.label));
        let body = Body { filter: filter.extract_if(.., reads_other).collect(), inputs };
        let (mark, _) = self.seal(Relation { body, columns: Vec::new() }, Seal::Set);
        filter.push(self.terms.flag(mark.label));
        Some(Some(Input { role: Role::Mark, ..mark }))
    }

    /// The left join whose matched rows are `matched`, and whose padded rows are the anti join `padded`.
    fn as_left_join(&mut self, matched: &Operator, padded: &Operator) -> Option<Relation> {
        let marks =
            padded.body.inputs.iter().enumerate().filter(|(_, input)| input.role == Role::Mark);
        marks.into_iter().find_map(|(index, mark)| {
            let flag = self.terms.flag(mark.label);
            let unmatched = self.terms.test(Op::Not, [flag]);
            let mut body = padded.body.clone();
            body.filter.remove(body.filter.iter().position(|&term| term == unmatched)?);
            body.inputs[index].role = Role::Left;
            // This only guesses at the outputs; the two halves of the guess are then compared.
            let mut free: Vec<&Input> = body.inputs.iter().collect();
            let label = |input: &Input| {
                // A mark has no columns and an inner input no flag; a left input has both.
                let fits = |other: &&Input| {
                    other.class == input.class && [input.role, Role::Left].contains(&other.role)
                };
                Some(free.remove(free.iter().position(fits)?).label)
            };
            let labels = matched.body.inputs.iter().map(label).collect::<Option<Vec<_>>>()?;
            let mut guess = matched.clone();
            self.relabel(&mut guess, &labels);
            let own = self.columns(mark);
            let columns: Vec<Term> = self.afresh(|graph| {
                graph.enter(&guess.body);
                let column = |(&found, &otherwise): (&Term, &Term)| match own
                    .iter()
                    .find(|&&column| graph.known.rep(column) == graph.known.rep(found))
                {
                    Some(&column) if graph.terms.is_null(otherwise) => column,
                    _ if graph.simplify(otherwise, Reading::Value)
                        == graph.simplify(found, Reading::Value) =>
                    {
                        otherwise
                    }
                    _ => graph.terms.make(
                        Kind::Call(Op::Case),
                        graph.terms.ty(found),
                        [flag, found, otherwise],
                    ),
                };
                guess.outputs.iter().zip(&padded.outputs).map(column).collect()
            });
            let is_half = |(condition, half): (Term, &Operator)| {
                let mut own = Operator::new(Head::Select, body.clone(), columns.clone());
                own.body.filter.push(condition);
                self.pin(own) == self.pin(half.clone())
            };
            [(flag, matched), (unmatched, padded)]
                .into_iter()
                .all(is_half)
                .then_some(Relation { body, columns })
        })
    }

    fn join_selects(&mut self, a: &Operator, b: &Operator, may_overlap: bool) -> Option<Relation> {
        let same_class = |(x, y): (&Input, &Input)| (x.class, x.role) == (y.class, y.role);
        if a.body.inputs.len() != b.body.inputs.len()
            || !a.body.inputs.iter().zip(&b.body.inputs).all(same_class)
        {
            return None;
        }
        let mut b = b.clone();
        self.relabel(&mut b, &a.body.inputs.iter().map(|input| input.label).collect::<Vec<_>>());
        let same_terms =
            |x: &[Term], y: &[Term]| x.len() == y.len() && x.iter().all(|term| y.contains(term));
        if !a
            .body
            .inputs
            .iter()
            .zip(&b.body.inputs)
            .all(|(x, y)| same_terms(&x.on, &y.on) && x.args == y.args)
        {
            return None;
        }
        let [p, q] = [a, &b].map(|select| self.terms.test(Op::And, select.body.filter.clone()));
        if !may_overlap && self.afresh(|graph| graph.enter(&a.body) && graph.is_possible(q)) {
            return None;
        }
        // Each filter may have turned an output into a constant or an equal column.
        let variables = self.variables_of(&a.body, [p, q]);
        let is_output_of = |graph: &mut Self, select: &Operator, index: usize, term: Term| {
            term == select.outputs[index]
                || graph.afresh(|graph| {
                    graph.enter(&select.body)
                        && graph.simplify(term, Reading::Value)
                            == graph.simplify(select.outputs[index], Reading::Value)
                })
        };
        let column = |index: usize| {
            let mut candidates =
                [a.outputs[index], b.outputs[index]].into_iter().chain(variables.iter().copied());
            let common = candidates.find(|&term| {
                is_output_of(self, a, index, term) && is_output_of(self, &b, index, term)
            });
            let (x, y) = (a.outputs[index], b.outputs[index]);
            let ty = self.terms.typing.join(self.terms.ty(x), self.terms.ty(y));
            common.or_else(|| {
                (!may_overlap && !a.body.inputs.is_empty())
                    .then(|| self.terms.make(Kind::Call(Op::Case), ty, [p, x, y]))
            })
        };
        let columns = (0..a.outputs.len()).map(column).collect::<Option<_>>()?;
        Some(Relation {
            body: Body {
                inputs: a.body.inputs.clone(),
                filter: vec![self.terms.test(Op::Or, [p, q])],
            },
            columns,
        })
    }
}
