//! Lets flags take the library's enums as their values. A variant's doc comment is its help.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use strum::{EnumMessage, VariantArray};

use crate::data::DateOrder;
use crate::data::glucose::Unit;
use crate::lang::MutationOperator;
use crate::lang::decimal::Decimal;
use crate::model::{conform, generate, symbolic};

macro_rules! value_enums {
    ($($name:ty),+) => {$(
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                Self::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let value = PossibleValue::new(<&str>::from(self));
                Some(match self.get_documentation() {
                    Some(help) => value.help(help.trim_end_matches('.')),
                    None => value,
                })
            }
        }
    )+};
}

value_enums!(
    Decimal,
    DateOrder,
    MutationOperator,
    generate::ArcOperator,
    generate::Method,
    conform::Relation,
    symbolic::mutants::DecisionMethod
);

impl ValueEnum for Unit {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).alias(self.short_name()))
    }
}
