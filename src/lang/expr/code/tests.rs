use proptest::prelude::*;

use crate::lang::expr::eval::Evaluator;
use crate::lang::{At, Env, Expression, Locals, Node, Place, Scope, Type, Value};

/// Variables and fields of every kind, so that the type checker lets nearly anything through.
fn text() -> impl Strategy<Value = String> {
    let leaves = [
        "a",
        "b",
        "c",
        "msg.a",
        "msg.b.c",
        "msg.none",
        "msg",
        "0",
        "1",
        "-2",
        "1.5",
        "true",
        "\"on\"",
        "[4, 5][-1]",
        "9223372036854775807",
    ];
    let operators = ["==", "!=", "<", "<=", ">", ">=", "and", "or", "implies", "iff", "+", "-", "*", "%"];
    prop::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            6 => (inner.clone(), prop::sample::select(operators.to_vec()), inner.clone())
                .prop_map(|(left, operator, right)| format!("({left} {operator} {right})")),
            1 => (prop::sample::select(vec!["not ", "-", "round", "abs"]), inner.clone())
                .prop_map(|(word, operand)| format!("({word}({operand}))")),
            1 => (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("({a} if {b} else {c})")),
        ]
    })
}

fn value() -> impl Strategy<Value = Value> {
    let others = [Value::Null, Value::Bool(true), Value::Bool(false), Value::Float(1.0), Value::Float(2.5)];
    prop_oneof![(-2..3_i64).prop_map(Value::Int), prop::sample::select([&others[..], &[Value::text("on")]].concat())]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::lang::property_tests() })]

    #[test]
    fn compiled_code_gives_up_or_agrees_with_the_evaluator(text in text(), values in [value(), value(), value()]) {
        let mut scope = Scope::default();
        for name in ["a", "b", "c"] {
            scope.add_variable(&At { place: Place::nowhere(), value: name.into() }, Type::Any).unwrap();
        }
        scope.add_local("msg", Type::Any);
        let node = Node::scalar(&Place::nowhere(), Value::text(text));
        let Ok(expression) = Expression::bare(&node, &scope) else { return Ok(()) };
        let inner = Value::Record([("c".into(), values[2].clone())].into());
        let msg = [Value::Record([("a".into(), values[1].clone()), ("b".into(), inner)].into())];
        let env = &mut Env { variables: &values, locals: Locals::of(&msg), ..Env::default() };
        let Expression { root, code, source } = &expression;
        if let Some(value) = code.value(&values, env) {
            let slow = Evaluator::new(env, source).value(root).ok();
            prop_assert_eq!(format!("{slow:?}"), format!("{:?}", Some(&value)));
            prop_assert!(code.is(&value, env));
            prop_assert_eq!(code.truth(&values, env).map(Value::Bool), slow.filter(|slow| matches!(slow, Value::Bool(_))));
        }
        if let Some(weighed) = code.weigh(env) {
            prop_assert_eq!(Evaluator::new(env, source).weigh(root).ok(), Some(weighed));
        }
    }
}
