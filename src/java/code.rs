//! The statements of a class file's methods, and the ways between them.

use std::collections::HashMap;

use cafebabe::{
    attributes::{AttributeData, BootstrapMethodEntry, CodeData},
    bytecode::Opcode,
};

use super::{
    Name, checksum,
    class::{bootstraps, spell},
};

/// The number of a statement, and that of an instruction within it.
pub type Place = (usize, usize);

/// The instructions from one entry of the table of lines to the next. A loop's heading has several.
#[derive(Debug, Default)]
pub struct Statement {
    pub line: u32,
    /// Of its instructions, but not of where they jump to.
    pub checksum: u64,
    /// In instructions.
    pub length: usize,
    pub jumps: Vec<Place>,
}

#[derive(Debug, Default)]
pub struct Code {
    pub statements: Vec<Statement>,
    /// For each `catch`: where its range starts and ends, where it leads, and what it takes.
    pub handlers: Vec<([Place; 3], Option<String>)>,
    /// The fields that it reads or writes, each by the class that it names and its own name.
    pub fields: Vec<(Name, Box<str>)>,
}

/// By the signatures of the methods.
pub fn code_of(bytes: &[u8]) -> Result<HashMap<Name, Code>, cafebabe::ParseError> {
    let class = cafebabe::parse_class(bytes)?;
    let methods = class.methods.iter().filter_map(|method| {
        let code = method.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::Code(code) => Some(read(code, bootstraps(&class.attributes))),
            _ => None,
        });
        Some((Name::of(&format!("{}{}", method.name, method.descriptor)), code?))
    });
    Ok(methods.collect())
}

/// The offset at which each entry of the table of lines starts, with its line, in the order of the code.
pub(super) fn line_starts(code: &CodeData) -> Vec<(usize, u32)> {
    let tables = code.attributes.iter().flat_map(|attribute| match &attribute.data {
        AttributeData::LineNumberTable(entries) => &entries[..],
        _ => &[],
    });
    let mut starts: Vec<_> = tables.map(|it| (usize::from(it.start_pc), u32::from(it.line_number))).collect();
    starts.sort_unstable();
    starts
}

fn read(data: &CodeData, bootstraps: &[BootstrapMethodEntry]) -> Code {
    let instructions = data.bytecode.as_ref().map_or(&[][..], |bytecode| &bytecode.opcodes);
    let lines = HashMap::<_, _>::from_iter(line_starts(data));
    let mut code = Code::default();
    let mut places = HashMap::new();
    for (offset, _) in instructions {
        if lines.contains_key(offset) || code.statements.is_empty() {
            code.statements.push(Statement { line: lines.get(offset).copied().unwrap_or(0), ..Statement::default() });
        }
        let number = code.statements.len() - 1;
        places.insert(*offset, (number, code.statements[number].length));
        code.statements[number].length += 1;
    }
    let end = (code.statements.len(), 0);
    let place = |offset: usize| places.get(&offset).copied().unwrap_or(end);
    for (offset, instruction) in instructions {
        let mut text = String::new();
        let jumps = jumps(instruction);
        match instruction {
            Opcode::Tableswitch(table) => text = format!("{}..{}", table.low, table.high),
            Opcode::Lookupswitch(table) => text.extend(table.match_offsets.iter().map(|(key, _)| format!("{key},"))),
            _ if !jumps.is_empty() => text = format!("{:?}", std::mem::discriminant(instruction)),
            _ => spell(&mut text, instruction, bootstraps),
        }
        let statement = &mut code.statements[place(*offset).0];
        statement.checksum = checksum((statement.checksum, text));
        statement.jumps.extend(jumps.into_iter().map(|by| place(offset.wrapping_add_signed(by as isize))));
        if let Opcode::Getstatic(it) | Opcode::Putstatic(it) | Opcode::Getfield(it) | Opcode::Putfield(it) = instruction
        {
            code.fields.push((Name::of(&it.class_name.replace('/', ".")), (*it.name_and_type.name).into()));
        }
    }
    for entry in &data.exception_table {
        let places = [entry.start_pc, entry.end_pc, entry.handler_pc].map(|offset| place(offset.into()));
        code.handlers.push((places, entry.catch_type.as_deref().map(str::to_owned)));
    }
    code
}

fn jumps(instruction: &Opcode) -> Vec<i32> {
    use Opcode as O;
    match instruction {
        O::Goto(by) | O::Jsr(by) | O::Ifnull(by) | O::Ifnonnull(by) | O::IfAcmpeq(by) | O::IfAcmpne(by) => vec![*by],
        O::Ifeq(by) | O::Ifne(by) | O::Iflt(by) | O::Ifle(by) | O::Ifgt(by) | O::Ifge(by) => vec![*by],
        O::IfIcmpeq(by) | O::IfIcmpne(by) | O::IfIcmplt(by) | O::IfIcmple(by) | O::IfIcmpgt(by) | O::IfIcmpge(by) => {
            vec![*by]
        }
        O::Tableswitch(table) => table.jumps.iter().copied().chain([table.default]).collect(),
        O::Lookupswitch(table) => table.match_offsets.iter().map(|(_, by)| *by).chain([table.default]).collect(),
        _ => Vec::new(),
    }
}
