//! Compiles the user's `.proto` file, with no `protoc`.

use std::path::Path;
use std::sync::Arc;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use crate::device::machine::LoadContext;
use crate::lang::{Diagnostic, Node, Result, Type, suggest};

/// Messages can hold themselves and each other, so past this many fields a type is left open.
const MOST_TYPED: usize = 2000;

impl LoadContext<'_> {
    /// `imports` are the folders to look in after the file's own.
    pub(super) fn proto(&mut self, file: &Node, message: &Option<Node>, imports: &[Node]) -> Result<MessageDescriptor> {
        let path = self.folder(file).join(self.word(file)?);
        self.files.open(&path, &Default::default()).map_err(|error| file.place.point(error))?;
        let mut folders = vec![path.parent().unwrap_or(Path::new("")).to_owned()];
        for folder in imports {
            folders.push(self.folder(folder).join(self.word(folder)?));
        }
        // The compiler's `Debug` is its message with the file, line and column.
        let refuse = |error: protox::Error| {
            let help = error.is_file_not_found().then(|| "list the folders to look in under `imports:`".to_owned());
            file.place.point(Diagnostic::new(format!("{error:?}"))).maybe_help(help)
        };
        let mut compiler = protox::Compiler::new(folders).map_err(refuse)?;
        let name = path.file_name().unwrap_or_default();
        compiler.include_imports(true).include_source_info(true).open_file(name).map_err(refuse)?;
        for imported in compiler.files().filter(|file| file.is_import()).filter_map(|file| file.path()) {
            self.files.open(imported, &Default::default())?;
        }
        let pool = compiler.descriptor_pool();
        let own: Vec<_> = pool.get_file_by_name(&name.to_string_lossy()).iter().flat_map(|it| it.messages()).collect();
        let names = || own.iter().map(MessageDescriptor::name);
        let Some(node) = message else {
            if let [only] = &own[..] {
                return Ok(only.clone());
            }
            return Err(file.place.error("say which `message:` of this file is sent").maybe_help(suggest("", names())));
        };
        let wanted = self.word(node)?;
        let in_package = || pool.get_message_by_name(&format!("{}.{wanted}", own.first()?.package_name()));
        pool.get_message_by_name(&wanted).or_else(in_package).ok_or_else(|| {
            node.place.error(format!("this file has no message `{wanted}`")).maybe_help(suggest(&wanted, names()))
        })
    }
}

pub(super) fn type_of(message: &MessageDescriptor) -> Type {
    TypeBuilder { within: Vec::new(), left: MOST_TYPED }.message(message)
}

struct TypeBuilder {
    within: Vec<MessageDescriptor>,
    left: usize,
}

impl TypeBuilder {
    fn message(&mut self, message: &MessageDescriptor) -> Type {
        const DEEPEST: usize = 8;
        if self.left == 0 || self.within.len() == DEEPEST || self.within.contains(message) {
            return Type::Any;
        }
        self.left = self.left.saturating_sub(message.fields().len());
        self.within.push(message.clone());
        let fields = message.fields().map(|field| (field.name().into(), self.field(&field))).collect();
        self.within.pop();
        Type::Record(fields)
    }

    fn field(&mut self, field: &FieldDescriptor) -> Type {
        let single = match field.kind() {
            _ if field.is_map() => Type::Any,
            Kind::Message(message) => self.message(&message),
            Kind::Enum(choices) => Type::Choice(choices.values().map(|choice| choice.name().into()).collect()),
            Kind::Bool => Type::Bool,
            Kind::String => Type::Text,
            Kind::Bytes => Type::Any,
            _ => Type::Number,
        };
        if field.is_list() { Type::List(Arc::new(single)) } else { single }
    }
}
