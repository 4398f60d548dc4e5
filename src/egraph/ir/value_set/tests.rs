use super::*;

fn random(rng: &mut fastrand::Rng) -> ValueSet {
    let ops = [Op::Eq, Op::NotEq, Op::Lt, Op::LtEq, Op::Gt, Op::GtEq];
    let mut one = || {
        let half = Value::Exact(Decimal(Ratio::new(rng.i128(-6..6), 2)));
        ValueSet::comparing(ops[rng.usize(..6)], half)
    };
    one().intersect(&one()).union(&one().intersect(&one()))
}

#[test]
fn operations_agree_with_membership() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (a, b) = (random(&mut rng), random(&mut rng));
        let negated = a.map(false, |value| match value {
            Value::Exact(Decimal(n)) => Some(Value::Exact(Decimal(-n))),
            _ => None,
        });
        for n in -5..5 {
            let value = Value::integer(n);
            let (in_a, in_b) = (a.contains(&value), b.contains(&value));
            assert_eq!(a.union(&b).contains(&value), in_a || in_b);
            assert_eq!(a.intersect(&b.complement()).contains(&value), in_a && !in_b);
            assert_eq!(a.tightened().unwrap().contains(&value), in_a);
            assert_eq!(negated.as_ref().unwrap().contains(&Value::integer(-n)), in_a);
        }
    }
}

#[test]
fn whole_numbers_have_one_spelling() {
    let above = ValueSet::comparing(Op::Gt, Value::integer(0));
    let below = ValueSet::comparing(Op::Lt, Value::integer(3));
    let listed = ValueSet::of(vec![Value::integer(2), Value::integer(1)]);
    assert_eq!(above.intersect(&below).tightened(), listed.tightened());
}
