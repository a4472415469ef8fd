//! The facts of the `.proto` files, read from the descriptors that they compile to.

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto};
use prost_types::{FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto};

use super::fact::{Facts, Relation};

pub fn current() -> Facts {
    facts(&FileDescriptorSet::decode(hermes_proto::DESCRIPTORS).unwrap().file)
}

fn facts(files: &[FileDescriptorProto]) -> Facts {
    let mut facts = Facts::default();
    for file in files {
        describe_types(&mut facts, file.package(), &file.message_type, &file.enum_type);
        for service in &file.service {
            for method in &service.method {
                let subject = format!("{}.{}/{}", file.package(), service.name(), method.name());
                facts.add(&subject, Relation::Is, [signature(method)]);
            }
        }
    }
    facts
}

fn describe_types(
    facts: &mut Facts,
    scope: &str,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        facts.add(&name, Relation::Is, ["message"]);
        for field in &message.field {
            let subject = format!("{name}.{}", field.name());
            facts.add(&subject, Relation::Is, [declaration(field, message)]);
        }
        describe_types(facts, &name, &message.nested_type, &message.enum_type);
    }
    for enumeration in enums {
        for value in &enumeration.value {
            let subject = format!("{scope}.{}.{}", enumeration.name(), value.name());
            facts.add(&subject, Relation::Is, [value.number()]);
        }
    }
}

fn signature(method: &MethodDescriptorProto) -> String {
    let side = |streams: bool, name: &str| {
        format!("({}{})", if streams { "stream " } else { "" }, name.trim_start_matches('.'))
    };
    let request = side(method.client_streaming(), method.input_type());
    format!("rpc {request} returns {}", side(method.server_streaming(), method.output_type()))
}

fn declaration(field: &FieldDescriptorProto, message: &DescriptorProto) -> String {
    let label = match field.oneof_index {
        _ if field.proto3_optional() => "optional ".to_owned(),
        Some(index) => format!("oneof {} ", message.oneof_decl[index as usize].name()),
        None if field.label() == Label::Repeated => "repeated ".to_owned(),
        None => String::new(),
    };
    let kind = field.r#type().as_str_name().trim_start_matches("TYPE_").to_lowercase();
    let name = field.type_name().replacen('.', " ", 1);
    format!("{label}{kind}{name} = {}", field.number())
}

/// `service Runs { rpc Get(Run) returns (Run) }`, `message Run { string id = 1 }`, and an enum.
fn sample(change: fn(&mut FileDescriptorProto)) -> Facts {
    fn named(name: &str) -> Option<String> {
        Some(name.to_owned())
    }
    fn push<T: Default>(list: &mut Vec<T>) -> &mut T {
        list.push(T::default());
        list.last_mut().unwrap()
    }
    let mut file = FileDescriptorProto { package: named("v1"), ..Default::default() };
    let service = push(&mut file.service);
    service.name = named("Runs");
    let method = push(&mut service.method);
    (method.name, method.input_type) = (named("Get"), named(".v1.Run"));
    method.output_type = named(".v1.Run");
    let message = push(&mut file.message_type);
    message.name = named("Run");
    push(&mut message.oneof_decl).name = named("work");
    let field = push(&mut message.field);
    (field.name, field.number) = (named("id"), Some(1));
    field.set_type(Type::String);
    let enumeration = push(&mut message.enum_type);
    enumeration.name = named("State");
    push(&mut enumeration.value).name = named("QUEUED");
    change(&mut file);
    facts(&[file])
}

#[test]
fn a_removal_or_a_new_type_is_caught() {
    fn method(file: &mut FileDescriptorProto) -> &mut MethodDescriptorProto {
        &mut file.service[0].method[0]
    }
    fn field(file: &mut FileDescriptorProto) -> &mut FieldDescriptorProto {
        &mut file.message_type[0].field[0]
    }
    let caught = |change, fact| sample(|_| ()).assert_broken_by(&sample(change), fact);
    caught(|it| it.package = Some("v2".into()), "v1.Run: is message (now gone)");
    caught(|it| it.service.clear(), "v1.Runs/Get: is rpc (v1.Run) returns (v1.Run) (now gone)");
    caught(|it| method(it).name = Some("Show".into()), "v1.Runs/Get");
    caught(|it| method(it).input_type = Some(".v1.Job".into()), "now rpc (v1.Job) returns");
    caught(|it| method(it).output_type = Some(".v1.Job".into()), "returns (v1.Job))");
    caught(|it| method(it).client_streaming = Some(true), "now rpc (stream v1.Run)");
    caught(|it| method(it).server_streaming = Some(true), "returns (stream v1.Run))");
    caught(|it| it.message_type.clear(), "v1.Run: is message (now gone)");
    caught(|it| field(it).name = Some("key".into()), "v1.Run.id: is string = 1 (now gone)");
    caught(|it| field(it).number = Some(2), "(now string = 2)");
    caught(|it| field(it).set_type(Type::Bytes), "(now bytes = 1)");
    caught(|it| field(it).type_name = Some(".v1.Id".into()), " v1.Id = 1)");
    caught(|it| field(it).set_label(Label::Repeated), "(now repeated string = 1)");
    caught(|it| field(it).proto3_optional = Some(true), "(now optional string = 1)");
    caught(|it| field(it).oneof_index = Some(0), "(now oneof work string = 1)");
    caught(|it| it.message_type[0].enum_type[0].value.clear(), "State.QUEUED: is 0 (now gone)");
    caught(|it| it.message_type[0].enum_type[0].value[0].number = Some(1), "is 0 (now 1)");
}

#[test]
fn additions_pass() {
    sample(|_| ()).assert_upheld_by(&sample(|file| {
        file.service[0].method.insert(0, Default::default());
        file.service.insert(0, Default::default());
        file.message_type[0].field.insert(0, Default::default());
        file.message_type[0].enum_type[0].value.insert(0, Default::default());
        file.message_type.insert(0, Default::default());
    }));
}
