//! Makes a vertex shader copy its outputs to a storage buffer, where they can be read back.
//!
//! The copy is made just before the entry point returns. Each output resource is one part of the
//! buffer, in the order of the resources.

use anyhow::{Context, Result};
use rspirv::grammar::OperandKind;
use spirv::{BuiltIn, Decoration, Op, StorageClass as Class};

use crate::analysis::Facts;
use crate::ir::{Id, Inst, Word};
use crate::reflect::{
    Address, Descriptors, LOCATION_BYTES, Layout, Resource, Shader, Shape, Source, VertexOutput,
};
use crate::semantics::{Kind, Scalar};

/// The shader with the copy, and the buffer that it writes.
pub fn instrument(shader: &Shader, resources: &[Resource]) -> Result<(Shader, Resource)> {
    let facts = &shader.source.facts;
    let bindings = Descriptors::of(std::slice::from_ref(shader))?.bindings;
    let is_free = |&binding: &u32| !bindings.contains_key(&Address { set: 0, binding });
    let binding = (0..u32::MAX).find(is_free).context("no binding is free")?;
    let mut additions = Additions::new(facts);
    let buffer = additions.buffer(binding);
    let vertex = additions.vertex_index(shader);

    // Each output, with the word at which its part starts.
    let (mut outputs, mut size) = (Vec::new(), 0);
    for resource in resources.iter().filter(|resource| is_captured(resource)) {
        let own = shader.vertex_outputs()?.into_iter();
        let own = own.filter(|output| output.name == resource.name);
        outputs.extend(own.map(|output| (output, size as u32 / 4)));
        size += resource.bytes.len();
    }

    let main = shader.function().context("the entry point has no code")?;
    let mut insts = Vec::new();
    for (position, inst) in facts.insts().iter().enumerate() {
        if inst.op() == Op::Return && main.range.contains(&position) {
            additions.copy(&outputs, buffer, vertex);
            insts.append(&mut additions.code);
        }
        insts.push(match inst.entry_function() {
            Some(id) if id == main.id => inst.with_more(additions.listed.iter().copied()),
            _ => inst.clone(),
        });
    }
    let first_function = facts.functions()[0].range.start;
    insts.splice(first_function..first_function, additions.globals);
    let first_type = insts.iter().take_while(|inst| inst.is_preamble()).count();
    insts.splice(first_type..first_type, additions.decorations);

    let source = Source::new(
        shader.source.label.clone(),
        facts.module().with_insts(insts),
    )?;
    let mut shaders = source.shaders(Some(&shader.name()))?.into_iter();
    let instrumented = shaders.find(|other| other.stage == shader.stage);
    let mut resource = Resource::new(
        Address { set: 0, binding }.name(0),
        Shape::Buffer { is_storage: true },
        vec![Layout::packed(Scalar::U32, None)],
    );
    resource.bytes = vec![0; size.max(LOCATION_BYTES)];
    Ok((instrumented.context("the entry point is lost")?, resource))
}

pub fn is_captured(resource: &Resource) -> bool {
    matches!(resource.shape, Shape::Vertices { is_output: true })
}

/// A variable, and the type that is loaded from it or stored to it.
type Access = (Id, Id);

struct Additions<'a> {
    facts: &'a Facts,
    last_id: u32,
    decorations: Vec<Inst>,
    globals: Vec<Inst>,
    /// The variables that the entry point must list.
    listed: Vec<Word>,
    code: Vec<Inst>,
}

impl<'a> Additions<'a> {
    fn new(facts: &'a Facts) -> Self {
        Self {
            facts,
            last_id: facts.ids().max().map_or(0, |id| id.0),
            decorations: Vec::new(),
            globals: Vec::new(),
            listed: Vec::new(),
            code: Vec::new(),
        }
    }

    fn fresh_id(&mut self) -> Id {
        self.last_id = self.last_id.wrapping_add(1);
        Id(self.last_id)
    }

    fn declare(&mut self, op: Op, ty: Option<Id>, args: Vec<Word>) -> Id {
        let id = self.fresh_id();
        self.globals.push(Inst::new(op, ty, Some(id), args));
        id
    }

    fn find_or_declare(&mut self, op: Op, ty: Option<Id>, args: Vec<Word>) -> Id {
        let is_same = |inst: &&Inst| (inst.op(), inst.ty(), inst.args()) == (op, ty, &args);
        let made = self.globals.iter().find(is_same).and_then(Inst::result);
        let found = self.facts.declared(op, ty, &args).or(made);
        found.unwrap_or_else(|| self.declare(op, ty, args))
    }

    fn scalar(&mut self, scalar: Scalar) -> Id {
        let width = Word::Literal(scalar.bits);
        if scalar.is_float() {
            return self.find_or_declare(Op::TypeFloat, None, vec![width]);
        }
        let sign = Word::Literal((scalar.kind == Kind::Signed).into());
        self.find_or_declare(Op::TypeInt, None, vec![width, sign])
    }

    fn pointer(&mut self, class: Class, pointee: Id) -> Id {
        let args = vec![Word::storage_class(class), Word::Id(pointee)];
        self.find_or_declare(Op::TypePointer, None, args)
    }

    fn constant(&mut self, value: u32) -> Id {
        let ty = self.scalar(Scalar::U32);
        self.find_or_declare(Op::Constant, Some(ty), vec![Word::Literal(value)])
    }

    fn variable(&mut self, class: Class, pointee: Id) -> Id {
        let ty = self.pointer(class, pointee);
        let id = self.declare(Op::Variable, Some(ty), vec![Word::storage_class(class)]);
        if class == Class::Input || self.facts.module().version() >= (1, 4) {
            self.listed.push(Word::Id(id));
        }
        id
    }

    /// The buffer, and the type of a pointer to one of its words.
    fn buffer(&mut self, binding: u32) -> Access {
        let (class, block_mark) = if self.facts.module().version() >= (1, 3) {
            (Class::StorageBuffer, Decoration::Block)
        } else {
            (Class::Uniform, Decoration::BufferBlock)
        };
        let word = self.scalar(Scalar::U32);
        let array = self.declare(Op::TypeRuntimeArray, None, vec![Word::Id(word)]);
        let block = self.declare(Op::TypeStruct, None, vec![Word::Id(array)]);
        let variable = self.variable(class, block);
        let mark = |decoration| Word::Enum(OperandKind::Decoration, decoration as u32);
        let zero = Word::Literal(0);
        self.decorations.extend([
            Inst::decorate(array, Decoration::ArrayStride, 4),
            Inst::statement(Op::Decorate, [block]).with_more([mark(block_mark)]),
            Inst::statement(Op::MemberDecorate, [block]).with_more([
                zero,
                mark(Decoration::Offset),
                zero,
            ]),
            Inst::decorate(variable, Decoration::DescriptorSet, 0),
            Inst::decorate(variable, Decoration::Binding, binding),
        ]);
        (variable, self.pointer(class, word))
    }

    /// An entry point may have a built-in only once.
    fn vertex_index(&mut self, shader: &Shader) -> Access {
        let built_in = BuiltIn::VertexIndex as u32;
        for variable in shader.variables() {
            let own = (shader.source).decoration(variable.id, None, Decoration::BuiltIn);
            if own == Some(built_in) {
                return (variable.id, variable.ty);
            }
        }
        let ty = self.scalar(Scalar::U32);
        let variable = self.variable(Class::Input, ty);
        let decoration = Inst::decorate(variable, Decoration::BuiltIn, built_in);
        self.decorations.push(decoration);
        (variable, ty)
    }

    fn compute(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.fresh_id();
        let inst = Inst::value(op, ty, id, operands.iter().copied());
        self.code.push(inst);
        id
    }

    fn copy(&mut self, outputs: &[(VertexOutput, u32)], buffer: Access, vertex: Access) {
        let (word, zero, four) = (self.scalar(Scalar::U32), self.constant(0), self.constant(4));
        let vertex = self.compute(Op::Load, vertex.1, &[vertex.0]);
        let record = self.compute(Op::IMul, word, &[vertex, four]);
        for (output, start) in outputs {
            for component in 0..output.slot.count {
                let value = self.load_word(output, component);
                let offset = self.constant(start + output.slot.component + component);
                let index = self.compute(Op::IAdd, word, &[record, offset]);
                let place = self.compute(Op::AccessChain, buffer.1, &[buffer.0, zero, index]);
                self.code.push(Inst::statement(Op::Store, [place, value]));
            }
        }
    }

    /// The bits of one component, widened to 32.
    fn load_word(&mut self, output: &VertexOutput, component: u32) -> Id {
        let slot = &output.slot;
        let mut chain = vec![output.variable];
        let last = (slot.count > 1).then_some(&component);
        for &index in slot.path.iter().chain(last) {
            chain.push(self.constant(index));
        }
        let ty = self.scalar(slot.scalar);
        let pointer = self.pointer(Class::Output, ty);
        let place = self.compute(Op::AccessChain, pointer, &chain);
        let mut value = self.compute(Op::Load, ty, &[place]);
        let wide = Scalar {
            bits: 32,
            ..slot.scalar
        };
        if wide != slot.scalar {
            let op = match wide.kind {
                Kind::Float => Op::FConvert,
                Kind::Signed => Op::SConvert,
                Kind::Unsigned => Op::UConvert,
            };
            let ty = self.scalar(wide);
            value = self.compute(op, ty, &[value]);
        }
        if wide != Scalar::U32 {
            let word = self.scalar(Scalar::U32);
            value = self.compute(Op::Bitcast, word, &[value]);
        }
        value
    }
}
