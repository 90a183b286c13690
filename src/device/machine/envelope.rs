//! What a `send:` may set beside its topic and payload: computed flags, and MQTT 5's properties.

use super::{Owner, SendText};
use crate::lang::{Cause, Domain, Env, EvalError, Expression, Node, Result, Scope, Template, Type, Value, topic};
use crate::mqtt::{Properties, Publication};

/// MQTT gives each of these a length of two bytes.
const LONGEST: usize = 65_535;

/// The flags and properties of a `send:` that are evaluated for each message.
#[derive(Clone, Debug)]
pub(crate) struct Envelope(Vec<(SendOption, Template)>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum SendOption {
    Qos,
    Retain,
    ResponseTopic,
    CorrelationData,
    ContentType,
    Expiry,
    UserProperties,
}

impl Envelope {
    /// Sets on `fixed` the flags that are known at load, and returns the rest, if there is any.
    pub(super) fn load(text: &SendText, scope: &Scope, owner: Owner, fixed: &mut Publication) -> Result<Option<Self>> {
        let any = || Domain::Of(Type::Any);
        let keys: [(SendOption, &str, &Option<Node>, Domain); 7] = [
            (SendOption::Qos, "qos", &text.qos, Domain::Whole(Some(0), Some(2))),
            (SendOption::Retain, "retain", &text.retain, Domain::Of(Type::Bool)),
            (SendOption::ResponseTopic, "response_topic", &text.response_topic, Domain::Of(Type::Text)),
            (SendOption::CorrelationData, "correlation_data", &text.correlation_data, any()),
            (SendOption::ContentType, "content_type", &text.content_type, Domain::Of(Type::Text)),
            (SendOption::Expiry, "expiry", &text.expiry, any()),
            (SendOption::UserProperties, "user_properties", &text.user_properties, any()),
        ];
        let mut left = Vec::new();
        for (key, name, node, domain) in keys {
            let Some(node) = node else { continue };
            let template = Template::within(node, scope, name, &domain)?;
            let is_flag = matches!(key, SendOption::Qos | SendOption::Retain);
            let is_constant = template.expressions().into_iter().all(Expression::is_constant);
            if is_constant {
                key.set(template.eval(&mut Env::default())?, fixed).map_err(|why| node.place.error(why))?;
            }
            if owner == Owner::Specification && !is_flag {
                let help = format!("hold the system to it with `always:` and `holds: packet.{name} == ...`");
                return Err(node.place.error("a specification gives only topics and payloads").help(help));
            }
            if !is_flag || !is_constant {
                left.push((key, template));
            }
        }
        Ok((!left.is_empty()).then_some(Self(left)))
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().flat_map(|(_, template)| template.expressions())
    }

    pub(super) fn apply(&self, message: &mut Publication, env: &mut Env) -> Result<(), EvalError> {
        for (key, template) in &self.0 {
            key.set(template.eval(env)?, message).map_err(|why| template.stuck(Cause::Data, why))?;
        }
        if message.properties.as_deref() == Some(&Properties::default()) {
            message.properties = None;
        }
        Ok(())
    }
}

impl SendOption {
    /// Null leaves it out, so that a reply can copy whatever its request had.
    fn set(self, value: Value, message: &mut Publication) -> Result<(), String> {
        let unfit = |wanted: &str| Err(format!("expected {wanted}, found {}", value.quoted()));
        let properties = &mut message.properties;
        match (self, &value) {
            (_, Value::Null) => {}
            (Self::Qos, _) => match value.as_whole() {
                Some(qos @ 0..=2) => message.qos = qos as u8,
                _ => return unfit("a QoS of 0, 1 or 2"),
            },
            (Self::Retain, Value::Bool(flag)) => message.retain = *flag,
            (Self::Retain, _) => return unfit("`true` or `false`"),
            (Self::ResponseTopic, _) => {
                let topic = text(&value)?;
                topic::check(&topic)?;
                properties.get_or_insert_default().response_topic = Some(topic);
            }
            (Self::ContentType, _) => properties.get_or_insert_default().content_type = Some(text(&value)?),
            (Self::CorrelationData, _) => {
                let bytes = if let Value::Bytes(bytes) = &value { bytes.to_vec() } else { value.to_string().into() };
                if bytes.len() > LONGEST {
                    return Err(format!("correlation data holds at most {LONGEST} bytes"));
                }
                properties.get_or_insert_default().correlation_data = Some(bytes);
            }
            (Self::Expiry, _) => match whole_seconds(&value) {
                Some(seconds) => properties.get_or_insert_default().expiry_seconds = Some(seconds),
                None => return unfit("a length of time in whole seconds, such as `30s`"),
            },
            (Self::UserProperties, Value::Record(fields)) => {
                for (name, value) in fields.iter() {
                    let values = if let Value::List(values) = value { values } else { std::slice::from_ref(value) };
                    for value in values.iter().filter(|value| !matches!(value, Value::Null)) {
                        properties.get_or_insert_default().user.push((text(&Value::text(name.clone()))?, text(value)?));
                    }
                }
            }
            (Self::UserProperties, _) => return unfit("names and values"),
        }
        Ok(())
    }
}

fn text(value: &Value) -> Result<String, String> {
    let text = Some(value.to_string()).filter(|text| text.len() <= LONGEST && !text.contains('\0'));
    text.ok_or_else(|| format!("a property holds at most {LONGEST} bytes, and no NUL"))
}

fn whole_seconds(length: &Value) -> Option<u32> {
    let micros = match length {
        Value::Duration(micros) => u64::try_from(*micros).ok()?,
        other => other.as_text()?.parse::<crate::lang::Duration>().ok()?.micros(),
    };
    if micros % 1_000_000 == 0 { (micros / 1_000_000).try_into().ok() } else { None }
}
