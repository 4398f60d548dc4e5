//! Takes a total apart, into pieces that each have one join, one condition and one value.

use super::{Comparison, Piece, arithmetic, is_additive, is_same};
use crate::egraph::ir::{Body, Input, Kind, Operator, Role, Term, ValueSet};
use crate::plan::{Op, Value};

/// Beyond these there are too many cells.
const MOST_FACTORS: usize = 4;
const MOST_PIECES: usize = 32;

impl Comparison<'_> {
    /// Finds the join that a select reads, and restates the select over it.
    pub(super) fn place(&mut self, mut select: Operator) -> Option<(usize, Operator)> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let is_inner = |input: &mut Input| input.role == Role::Inner;
        let mut factors = Vec::from_iter(select.body.inputs.extract_if(.., is_inner));
        factors.sort_by_key(|input| input.class);
        let labels = factors.iter().chain(&select.body.inputs).map(|input| input.label);
        let labels = Vec::from_iter(labels);
        let is_lateral = |input: &Input| labels.iter().any(|&label| input.reads(terms, label));
        (factors.len() <= MOST_FACTORS && !factors.iter().any(is_lateral)).then_some(())?;
        let is_it = |join: &Body| {
            let own = join.inputs.iter().filter(|input| input.role == Role::Inner);
            own.map(|it| (it.class, &it.args)).eq(factors.iter().map(|it| (it.class, &it.args)))
        };
        let at = self.joins.iter().position(is_it).unwrap_or_else(|| {
            self.joins.push(Body { inputs: factors.clone(), filter: Vec::new() });
            self.joins.len() - 1
        });
        let join = &mut self.joins[at];
        for (factor, input) in factors.iter().zip(&join.inputs) {
            select.replace_input_terms(terms, factor.label, &graph.columns(input), None);
        }
        while !select.body.inputs.is_empty() {
            let inputs = &select.body.inputs;
            let is_ready = |input: &Input| {
                inputs.iter().all(|it| it.label == input.label || !input.reads(terms, it.label))
            };
            let input = select.body.inputs.remove(inputs.iter().position(is_ready)?);
            (input.role == Role::Mark || graph.matches_once(&input)).then_some(())?;
            let twin = join.inputs.iter().filter(|it| it.class == input.class).find(|other| {
                let on = terms.substitute_all(&input.on, input.label, &graph.columns(other));
                is_same(&Input { on, ..input.clone() }, other)
            });
            match twin {
                Some(twin) => {
                    let flag = Some(terms.flag(twin.label));
                    select.replace_input_terms(terms, input.label, &graph.columns(twin), flag);
                }
                None => join.inputs.push(input),
            }
        }
        Some((at, select))
    }

    /// Adds a piece for each arm of a CASE, and for each term of an exact sum.
    pub(super) fn add_piece(&mut self, piece: Piece) -> Option<()> {
        let terms = &self.graph.terms;
        let (value, args) = (piece.value, terms.args(piece.value));
        let adds = is_additive(terms, self.totals[piece.total])
            && args.iter().all(|&arg| terms.ty(arg).is_exact());
        let under = |test: Term, value: Term| Piece {
            condition: terms.test(Op::And, [piece.condition, test]),
            value,
            ..piece
        };
        let times = |factor: Term, value: Term| Piece {
            factor: arithmetic(terms, Op::Multiply, vec![piece.factor, factor]),
            value,
            ..piece
        };
        let rest = |from: usize| match args[from..] {
            [only] => only,
            _ => terms.with_args(value, args[from..].into()),
        };
        let present = terms.test(Op::IsNotNull, [value]);
        let parts = match terms.kind(value) {
            _ if terms.is_null(value) => Vec::new(),
            Kind::Call(Op::Case) => {
                vec![under(args[0], args[1]), under(self.graph.solver().not_true(args[0]), rest(2))]
            }
            Kind::Call(Op::Coalesce) if args.len() > 1 => {
                vec![under(Term::TRUE, args[0]), under(terms.test(Op::IsNull, [args[0]]), rest(1))]
            }
            Kind::Call(Op::Add) if adds => args.iter().map(|&arg| under(present, arg)).collect(),
            Kind::Call(Op::Negate) if adds => vec![times(terms.integer(-1), args[0])],
            Kind::Call(Op::Multiply)
                if adds && terms.value(args[0]).is_some_and(|it| !it.is_null()) =>
            {
                vec![times(args[0], rest(1))]
            }
            _ => {
                // A count of few distinct values asks of each whether it occurs.
                let conjuncts = terms.split(Op::And, piece.condition);
                let mut sets = conjuncts.iter().filter_map(|&test| terms.as_within(test));
                let points = sets.find(|it| it.0 == value).and_then(|it| it.1.points());
                let is = |point: &Value| terms.within(value, ValueSet::of(vec![point.clone()]));
                match points.filter(|it| it.len() <= 4 && self.totals[piece.total].distinct) {
                    Some(points) => {
                        self.pieces.extend(points.into_iter().map(|it| under(is(it), value)))
                    }
                    None => self.pieces.push(under(present, value)),
                }
                return (self.pieces.len() <= MOST_PIECES).then_some(());
            }
        };
        (!terms.meter.is_spent()).then_some(())?;
        parts.into_iter().try_for_each(|part| crate::tree::grow(|| self.add_piece(part)))
    }
}
