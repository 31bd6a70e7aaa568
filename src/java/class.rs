//! A class file, reduced to checksums that ignore debug information and the order of the constant pool.

use std::{
    fmt::{self, Debug, Write},
    hash::{DefaultHasher, Hash, Hasher},
};

use cafebabe::{
    ClassAccessFlags, FieldAccessFlags, MethodAccessFlags,
    attributes::{AttributeData, AttributeInfo, BootstrapMethodEntry},
    bytecode::Opcode,
    constant_pool::ConstantPoolItem,
};

use super::{Name, Names, checksum};

#[derive(Debug)]
pub struct ClassInfo {
    /// The binary name, as `pkg.Outer$Inner`.
    pub name: String,
    /// The superclass, then the interfaces.
    pub supertypes: Vec<String>,
    pub is_interface: bool,
    /// Of its flags, supertypes, generic signature and annotations.
    pub header: u64,
    /// Of all that reflection can see: the header, every member's declaration, and the nested classes.
    pub reflection: u64,
    pub fields: Vec<ClassMember>,
    pub methods: Vec<ClassMember>,
    /// The binary names of the classes that it mentions.
    pub mentions: Names,
    /// The names of the members that it uses, some of which, like `iterator`, its source never spells.
    pub uses: Names,
}

#[derive(Debug)]
pub struct ClassMember {
    pub name: Box<str>,
    pub descriptor: Box<str>,
    /// Of the name followed by the descriptor.
    pub signature: Name,
    /// Private or synthetic: no other source file is compiled against it.
    pub is_hidden: bool,
    pub is_static: bool,
    pub is_abstract: bool,
    pub is_final: bool,
    /// Of a field.
    pub is_volatile: bool,
    /// A field whose value the compiler copies into the code that uses it.
    pub is_constant: bool,
    /// Of its flags, types, exceptions, annotations and constant value.
    pub declaration: u64,
    /// Of its instructions.
    pub body: u64,
    /// Whether it reads the clock or draws a random number.
    pub uses_chance: bool,
}

impl ClassInfo {
    pub fn parse(bytes: &[u8]) -> Result<Self, cafebabe::ParseError> {
        let class = cafebabe::parse_class(bytes)?;
        let bootstraps = bootstraps(&class.attributes);
        let member = |name: &str, descriptor: String, flags: u16, attributes: &[AttributeInfo]| ClassMember {
            signature: Name::of(&format!("{name}{descriptor}")),
            is_hidden: flags & (FieldAccessFlags::PRIVATE | FieldAccessFlags::SYNTHETIC).bits() != 0,
            is_static: flags & FieldAccessFlags::STATIC.bits() != 0,
            is_abstract: flags & MethodAccessFlags::ABSTRACT.bits() != 0,
            is_final: flags & FieldAccessFlags::FINAL.bits() != 0,
            is_volatile: flags & FieldAccessFlags::VOLATILE.bits() != 0,
            is_constant: attributes.iter().any(|attribute| matches!(attribute.data, AttributeData::ConstantValue(_))),
            declaration: checksum((name, &descriptor, flags, declared(attributes))),
            body: body(attributes, bootstraps),
            uses_chance: instructions(attributes).any(asks_chance),
            name: name.into(),
            descriptor: descriptor.into(),
        };
        let fields: Vec<_> = (class.fields.iter())
            .map(|field| {
                member(&field.name, field.descriptor.to_string(), field.access_flags.bits(), &field.attributes)
            })
            .collect();
        let methods: Vec<_> = (class.methods.iter())
            .map(|it| member(&it.name, it.descriptor.to_string(), it.access_flags.bits(), &it.attributes))
            .collect();

        let mut mentions = Vec::new();
        let mut uses = Vec::new();
        fields.iter().chain(&methods).for_each(|member| mentions.extend(classes_in(&member.descriptor)));
        for item in class.constantpool_iter() {
            match item {
                ConstantPoolItem::ClassInfo(name) if name.starts_with('[') => mentions.extend(classes_in(&name)),
                ConstantPoolItem::ClassInfo(name) => mentions.push(Name::of(&name.replace('/', "."))),
                ConstantPoolItem::MethodType(descriptor) => mentions.extend(classes_in(&descriptor)),
                ConstantPoolItem::NameAndType(member) => {
                    uses.push(Name::of(&member.name));
                    mentions.extend(classes_in(&member.descriptor));
                }
                _ => {}
            }
        }

        let nesting = class.attributes.iter().flat_map(|attribute| match &attribute.data {
            AttributeData::InnerClasses(entries) => &entries[..],
            _ => &[],
        });
        let own_flags = nesting.clone().find(|entry| entry.inner_class_info == *class.this_class);
        let nested: Vec<_> =
            nesting.filter(|entry| entry.outer_class_info.as_deref() == Some(&class.this_class)).collect();
        let supertypes: Vec<_> =
            class.super_class.iter().chain(&class.interfaces).map(|name| name.replace('/', ".")).collect();
        let header =
            checksum((class.access_flags.bits(), &supertypes, digest(&own_flags), declared(&class.attributes)));
        let declarations: Vec<_> = fields.iter().chain(&methods).map(|member| member.declaration).collect();
        Ok(Self {
            name: class.this_class.replace('/', "."),
            is_interface: class.access_flags.contains(ClassAccessFlags::INTERFACE),
            reflection: checksum((header, declarations, digest(&nested))),
            supertypes,
            header,
            fields,
            methods,
            mentions: mentions.into_iter().collect(),
            uses: uses.into_iter().collect(),
        })
    }

    /// Of all but debug information.
    pub fn checksum(&self) -> u64 {
        checksum((self.reflection, self.methods.iter().map(|method| method.body).collect::<Vec<_>>()))
    }

    pub fn members(&self) -> impl Iterator<Item = &ClassMember> {
        self.fields.iter().chain(&self.methods)
    }
}

fn classes_in(descriptor: &str) -> impl Iterator<Item = Name> {
    descriptor.split(';').filter_map(|part| part.split_once('L')).map(|(_, name)| Name::of(&name.replace('/', ".")))
}

/// The attributes that say what something is, as against how it works or where it stands in its source.
fn declared(attributes: &[AttributeInfo]) -> u64 {
    use AttributeData as A;
    let kept = attributes.iter().map(|attribute| &attribute.data).filter(|data| {
        !matches!(
            data,
            A::Code(_)
                | A::SourceFile(_)
                | A::SourceDebugExtension(_)
                | A::Deprecated
                | A::InnerClasses(_)
                | A::BootstrapMethods(_)
                | A::NestMembers(_)
        )
    });
    digest(&kept.collect::<Vec<_>>())
}

fn body(attributes: &[AttributeInfo], bootstraps: &[BootstrapMethodEntry]) -> u64 {
    let mut hasher = TextHasher::default();
    for attribute in attributes {
        let AttributeData::Code(code) = &attribute.data else { continue };
        let _ = write!(hasher, "{:?}", code.exception_table);
        for (_, instruction) in code.bytecode.iter().flat_map(|bytecode| &bytecode.opcodes) {
            spell(&mut hasher, instruction, bootstraps);
        }
    }
    hasher.0.finish()
}

fn instructions<'a>(attributes: &'a [AttributeInfo<'a>]) -> impl Iterator<Item = &'a Opcode<'a>> {
    let bytecodes = attributes.iter().filter_map(|attribute| match &attribute.data {
        AttributeData::Code(code) => code.bytecode.as_ref(),
        _ => None,
    });
    bytecodes.flat_map(|bytecode| &bytecode.opcodes).map(|(_, instruction)| instruction)
}

/// Libraries are not instrumented, so their sources of random values are known only by their names.
fn asks_chance(instruction: &Opcode) -> bool {
    let (Opcode::Invokestatic(call)
    | Opcode::Invokespecial(call)
    | Opcode::Invokevirtual(call)
    | Opcode::Invokeinterface(call, _)) = instruction
    else {
        return false;
    };
    let class = &*call.class_name;
    match &*call.name_and_type.name {
        "currentTimeMillis" | "nanoTime" | "now" | "shuffle" => true,
        "<init>" if class == "java/util/Date" => call.name_and_type.descriptor == "()V",
        "getInstance" if class == "java/util/Calendar" => true,
        method => {
            method.starts_with("random")
                || class.ends_with("Faker")
                || class.contains("Random") && !class.contains("RandomAccess")
        }
    }
}

pub(super) fn bootstraps<'a>(attributes: &'a [AttributeInfo<'a>]) -> &'a [BootstrapMethodEntry<'a>] {
    let methods = attributes.iter().find_map(|attribute| match &attribute.data {
        AttributeData::BootstrapMethods(methods) => Some(&methods[..]),
        _ => None,
    });
    methods.unwrap_or_default()
}

/// Writes an instruction without the numbers of its constants.
pub(super) fn spell(to: &mut impl Write, instruction: &Opcode, bootstraps: &[BootstrapMethodEntry]) {
    let _ = match instruction {
        Opcode::Ldc(constant) | Opcode::LdcW(constant) => write!(to, "{constant:?}"),
        Opcode::Invokedynamic(call) => {
            write!(to, "{:?}{:?}", call.name_and_type, bootstraps.get(usize::from(call.attr_index)))
        }
        other => write!(to, "{other:?}"),
    };
}

/// cafebabe's types resolve their constants but cannot be hashed, so their debug text is.
fn digest(value: &impl Debug) -> u64 {
    let mut hasher = TextHasher::default();
    let _ = write!(hasher, "{value:?}");
    hasher.0.finish()
}

#[derive(Default)]
struct TextHasher(DefaultHasher);

impl Write for TextHasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.hash(&mut self.0);
        Ok(())
    }
}
