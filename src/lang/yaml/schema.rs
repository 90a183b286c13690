//! The JSON Schema of each shape, so that the types which read a file can also describe it.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::{At, Many, Named, Node};

/// Describes a `Node` that is later read as one of two things.
pub(crate) struct Either<A, B>(PhantomData<(A, B)>);

/// Describes a `Node` that is a `T`, or a single value which stands for one.
pub(crate) struct OrShort<T>(PhantomData<T>);

macro_rules! describe {
    ($shape:ident $(<$($part:ident),+>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$($part: JsonSchema),+>)? JsonSchema for $shape$(<$($part),+>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

describe!(Node, |_| json_schema!({}));
describe!(At<T>, |generator| generator.subschema_for::<T>());
describe!(Many<T>, |generator| {
    let item = generator.subschema_for::<T>();
    json_schema!({"anyOf": [item, {"type": ["array", "null"], "items": item}]})
});
describe!(
    Named<T>,
    |generator| json_schema!({"type": ["object", "null"], "additionalProperties": generator.subschema_for::<T>()})
);
describe!(Either<A, B>, |generator| json_schema!({"anyOf": [generator.subschema_for::<A>(), generator.subschema_for::<B>()]}));
describe!(OrShort<T>, |generator| {
    json_schema!({"anyOf": [generator.subschema_for::<T>(), {"type": ["string", "number", "boolean", "array", "null"]}]})
});
