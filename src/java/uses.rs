//! What each line of a class file does.

use cafebabe::{
    MethodAccessFlags,
    attributes::{AttributeData, CodeData},
    bytecode::Opcode,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    /// By the binary name of the class that the code names, which may only inherit the member.
    Call {
        class: String,
        member: String,
    },
    Field {
        class: String,
        member: String,
    },
    Lock,
    /// Multiplying, dividing, shifting or narrowing a number, or anything with fractions. Sums of integers are
    /// everywhere, and say nothing.
    Arithmetic,
}

#[derive(Debug)]
pub struct MethodLines {
    /// Every line that has code, in the order of the code.
    pub lines: Vec<u32>,
    pub operations: Vec<(u32, Operation)>,
}

pub fn methods_by_line(bytes: &[u8]) -> Result<Vec<MethodLines>, cafebabe::ParseError> {
    let class = cafebabe::parse_class(bytes)?;
    let methods = class.methods.iter().flat_map(|method| {
        let is_synchronized = method.access_flags.contains(MethodAccessFlags::SYNCHRONIZED);
        method.attributes.iter().filter_map(move |attribute| match &attribute.data {
            AttributeData::Code(code) => Some(by_line(code, is_synchronized)),
            _ => None,
        })
    });
    Ok(methods.collect())
}

fn by_line(code: &CodeData, is_synchronized: bool) -> MethodLines {
    let starts = super::code::line_starts(code);
    let line_at = |offset| Some(starts[..starts.partition_point(|(start, _)| *start <= offset)].last()?.1);
    let instructions = code.bytecode.iter().flat_map(|bytecode| &bytecode.opcodes);
    let operations = instructions.filter_map(|(offset, opcode)| Some((line_at(*offset)?, operation(opcode)?)));
    let lock = line_at(0).filter(|_| is_synchronized).map(|line| (line, Operation::Lock));
    MethodLines { operations: operations.chain(lock).collect(), lines: starts.iter().map(|(_, line)| *line).collect() }
}

fn operation(opcode: &Opcode) -> Option<Operation> {
    use Opcode as O;
    Some(match opcode {
        O::Invokevirtual(it) | O::Invokespecial(it) | O::Invokestatic(it) | O::Invokeinterface(it, _) => {
            Operation::Call { class: it.class_name.replace('/', "."), member: it.name_and_type.name.to_string() }
        }
        O::Getfield(it) | O::Putfield(it) | O::Getstatic(it) | O::Putstatic(it) => {
            Operation::Field { class: it.class_name.replace('/', "."), member: it.name_and_type.name.to_string() }
        }
        O::Monitorenter => Operation::Lock,
        O::Imul | O::Idiv | O::Irem | O::Ishl | O::Ishr | O::Iushr | O::L2i | O::D2i | O::D2l | O::D2f | O::F2i => {
            Operation::Arithmetic
        }
        O::Lmul | O::Ldiv | O::Lrem | O::Lshl | O::Lshr | O::Lushr => Operation::Arithmetic,
        O::Dadd | O::Dsub | O::Dmul | O::Ddiv | O::Drem | O::Fadd | O::Fsub | O::Fmul | O::Fdiv => {
            Operation::Arithmetic
        }
        _ => return None,
    })
}
