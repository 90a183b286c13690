use proptest::prelude::*;

use super::*;
use crate::lang::{Dice, Locals, Payload, Time};

fn node(text: &str) -> Node {
    Node::parse("test", serde_json::to_string(text).unwrap()).unwrap()
}

fn scope() -> Scope {
    let mut scope = Scope::default().with_clock().with_dice();
    scope.add_local("msg", Type::Any);
    scope.add_state(["idle".into(), "busy".into()].into());
    scope
}

fn with_env<T>(work: impl FnOnce(&mut Env) -> T) -> T {
    let msg =
        Payload::from_bytes(br#"{"c": 31.5, "a": {"b": [1, 2]}, "none": null, "odd-name": "x/y"}"#).value().clone();
    let now = Time::from_micros(90_500_000);
    work(&mut Env {
        locals: Locals::of(&[msg]),
        state: "idle",
        now,
        dice: Some(&mut Dice::stream(1, &[])),
        ..Env::default()
    })
}

fn eval(text: &str) -> EvalResult<Value> {
    with_env(|env| Expression::bare(&node(text), &scope()).unwrap().eval(env))
}

#[test]
fn expressions_have_the_values_worked_out_by_hand() {
    let cases = [
        ("20 + 2 * 3 - -1", "27"),
        ("10 - 2 - 3", "5"),
        ("7 / 2", "3.5"),
        ("8 / 2", "4"),
        ("-7 % 3", "2"),
        ("not 1 > 2 and true", "true"),
        ("false implies false implies false", "true"),
        ("true or false iff false", "false"),
        ("1 == 1.0", "true"),
        ("msg.c > 30", "true"),
        ("msg.a.b[-1] + len(msg['odd-name'])", "5"),
        ("has(msg.a.z) or has(msg.none)", "false"),
        ("has(msg.z) and msg.z > 1", "false"),
        ("default(msg.z.y, 4)", "4"),
        ("'hot' if msg.c > 30 else 'cold'", "hot"),
        ("state == idle and state not in [busy]", "true"),
        ("[x * x for x in range(4) if x != 2]", "[0,1,9]"),
        ("count(x > 1 for x in msg.a.b) + sum(msg.a.b)", "4"),
        ("forall(exists(y > x for y in [5]) for x in msg.a.b)", "true"),
        ("slice([1, 2, 3] + [4], -2)", "[3,4]"),
        ("round(2.5) + round(1.256, 2) + floor(-0.5)", "3.26"),
        ("max(1, 2.5) + min([4, 3])", "5.5"),
        ("now - 30s", "1m500ms"),
        ("1m / 4 * 0.5", "7.5s"),
        ("1h / 30m", "2"),
        ("iso_time()", "2025-01-01T00:01:30.500Z"),
        ("unix_s() - parse_time('2025-01-01T00:00:00Z') / 1000", "90"),
        ("[hour(), minute(), weekday()]", "[0,1,3]"),
        ("number('12') + bytes('00ff')[1]", "267"),
        ("random_int(3, 3) + len(uuid())", "39"),
    ];
    for (text, expected) in cases {
        assert_eq!(eval(text).unwrap().to_string(), expected, "{text}");
    }
}

#[test]
fn mistakes_are_caught_at_load() {
    let cases = [
        ("1 + 'a'", "cannot take"),
        ("now > 5", "give the number a unit"),
        ("state == 'bsy'", "did you mean `busy`?"),
        ("stat == 'idle'", "did you mean `state`?"),
        ("1 < 2 < 3", "cannot be chained"),
        ("true && false", "write `and`"),
        ("rond(1)", "did you mean `round`?"),
        ("abs()", "needs 1 argument"),
        ("(1 + 2", "needs `)`"),
        ("99999999999999999999", "too large"),
        ("not 3", "expected true or false"),
        (&"(".repeat(100), "nest at most"),
        (&"1+".repeat(600), "at most 1000 parts"),
    ];
    for (text, words) in cases {
        let error = Expression::bare(&node(text), &scope()).unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
}

#[test]
fn bad_data_is_told_from_bad_logic() {
    for text in ["msg.z", "msg.a > 1", "msg.c and true", "msg.a.b[2]", "round(msg.none)"] {
        assert_eq!(eval(text).unwrap_err().cause(), Cause::Data, "{text}");
    }
    for text in [
        "1 / 0",
        "1.5 % 0",
        "18446744073709551615 + 1",
        "1e308 * 10",
        "sqrt(-1)",
        "range(2000000)",
        "default(1 / 0, 1)",
    ] {
        assert_eq!(eval(text).unwrap_err().cause(), Cause::Logic, "{text}");
    }
}

#[test]
fn an_embedded_expression_keeps_its_type_only_when_alone() {
    let eval = |text| with_env(|env| Template::read(&node(text), &scope()).unwrap().eval(env).unwrap());
    assert_eq!(eval("${1 + 1}"), Value::Int(2));
    assert_eq!(eval("${1}${1}"), Value::text("11"));
    assert_eq!(eval("$aws/${'}'}/$${x}"), Value::text("$aws/}/${x}"));
}

#[test]
fn a_pattern_and_a_topic_that_it_matches_have_one_key() {
    let pattern = Pattern::read(&node("a/+/n${msg.a.b[0]}/${state}"), &scope(), 0).unwrap();
    assert_eq!(with_env(|env| pattern.key(env)).unwrap(), pattern.key_of("a/any/n1/idle"));
    assert_ne!(with_env(|env| pattern.key(env)).unwrap(), pattern.key_of("a/any/n2/idle"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::lang::property_tests() })]

    #[test]
    fn no_text_makes_the_language_panic(
        text in r"(msg|\.a|\.b|[-+*/%<(),\[\]]|==| in | if | else | for x in | and |not |x|é|'é'|0|2\.5|1s|9223372036854775807|min|slice|\$\{|\}){1,9}"
    ) {
        if let Ok(expression) = Expression::bare(&node(&text), &scope()) {
            let _ = with_env(|env| expression.eval(env)).map_err(|error| error.diagnostic());
        }
        let _ = Pattern::read(&node(&text), &scope(), 0);
    }
}
