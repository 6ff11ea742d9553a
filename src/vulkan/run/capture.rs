//! Makes a vertex shader copy its outputs to a storage buffer, where they can be read back.
//!
//! The copy is made just before the entry point returns. Each output resource is one part of the
//! buffer, in the order of the resources.

use anyhow::{Context, Result};

use spirv::{BuiltIn, Decoration, Op, StorageClass as Class};

use crate::edit::{Cascade, Editor};
use crate::ir::{Id, Inst};
use crate::reflect::{
    Address, Descriptors, LOCATION_BYTES, Layout, Resource, Shader, Shape, VertexOutput,
};
use crate::semantics::{Kind, Scalar};

/// The shader with the copy, and the buffer that it writes.
pub fn instrument(shader: &Shader, resources: &[Resource]) -> Result<(Shader, Resource)> {
    let facts = &shader.source.facts;
    let bindings = Descriptors::of(std::slice::from_ref(shader))?.bindings;
    let is_free = |&binding: &u32| {
        let address = Address { set: 0, binding };
        !bindings.contains_key(&address) && resources.iter().all(|it| it.name != address.name(0))
    };
    let binding = (0..u32::MAX).find(is_free).context("no binding is free")?;
    let mut editor = Editor::new(facts);
    let buffer = add_buffer(&mut editor, binding);
    let vertex = vertex_index(&mut editor, shader);

    // Each output, with the word at which its part starts.
    let (mut outputs, mut size) = (Vec::new(), 0);
    for resource in resources.iter().filter(|resource| is_captured(resource)) {
        let own = shader.vertex_outputs()?.into_iter();
        let own = own.filter(|output| output.name == resource.name);
        outputs.extend(own.map(|output| (output, size as u32 / 4)));
        size += resource.bytes.len();
    }

    let main = shader.function().context("the entry point has no code")?;
    for end in facts.body(main) {
        if end.op() == Op::Return {
            copy(&mut editor, end, &outputs, buffer, vertex);
        }
    }
    let instrumented = shader.in_module(editor.finish(Cascade::Nothing, None))?;
    let mut resource = Resource::new(
        Address { set: 0, binding }.name(0),
        Shape::Buffer { is_storage: true },
        vec![Layout::packed(Scalar::U32, None)],
    );
    resource.bytes = vec![0; size.max(LOCATION_BYTES)].into();
    Ok((instrumented, resource))
}

pub fn is_captured(resource: &Resource) -> bool {
    matches!(resource.shape, Shape::Vertices { is_output: true })
}

/// A variable, and the type that is loaded from it or stored to it.
type Access = (Id, Id);

/// The buffer, and the type of a pointer to one of its words.
fn add_buffer(editor: &mut Editor, binding: u32) -> Access {
    let (class, kind) = editor.storage_buffer_kind();
    let word = editor.globals.unsigned_type();
    let array = editor.globals.own_type(Op::TypeRuntimeArray, word);
    editor.decorate(array, Decoration::ArrayStride, 4);
    let variable = editor.new_buffer(class, kind, array);
    editor.decorate(variable, Decoration::DescriptorSet, 0);
    editor.decorate(variable, Decoration::Binding, binding);
    (variable, editor.globals.pointer_type(class, word))
}

/// An entry point may have a built-in only once.
fn vertex_index(editor: &mut Editor, shader: &Shader) -> Access {
    let built_in = BuiltIn::VertexIndex as u32;
    for variable in shader.variables() {
        let own = (shader.source).decoration(variable.id, None, Decoration::BuiltIn);
        if own == Some(built_in) {
            return (variable.id, variable.ty);
        }
    }
    let ty = editor.globals.unsigned_type();
    let variable = editor.new_global(Class::Input, ty);
    editor.decorate(variable, Decoration::BuiltIn, built_in);
    (variable, ty)
}

fn copy(
    editor: &mut Editor,
    end: &Inst,
    outputs: &[(VertexOutput, u32)],
    buffer: Access,
    vertex: Access,
) {
    let word = editor.globals.unsigned_type();
    let [zero, four] = [0, 4].map(|number| constant(editor, number));
    let vertex = editor.compute_before(end, Op::Load, vertex.1, &[vertex.0]);
    let record = editor.compute_before(end, Op::IMul, word, &[vertex, four]);
    for (output, start) in outputs {
        for component in 0..output.slot.count {
            let value = load_word(editor, end, output, component);
            let offset = constant(editor, start + output.slot.component + component);
            let index = editor.compute_before(end, Op::IAdd, word, &[record, offset]);
            let chain = [buffer.0, zero, index];
            let place = editor.compute_before(end, Op::AccessChain, buffer.1, &chain);
            editor.insert_before(end, Inst::statement(Op::Store, [place, value]));
        }
    }
}

/// The bits of one component, widened to 32.
fn load_word(editor: &mut Editor, end: &Inst, output: &VertexOutput, component: u32) -> Id {
    let slot = &output.slot;
    let mut chain = vec![output.variable];
    let last = (slot.count > 1).then_some(&component);
    for &index in slot.path.iter().chain(last) {
        chain.push(constant(editor, index));
    }
    let ty = scalar_type(editor, slot.scalar);
    let pointer = editor.globals.pointer_type(Class::Output, ty);
    let place = editor.compute_before(end, Op::AccessChain, pointer, &chain);
    let mut value = editor.compute_before(end, Op::Load, ty, &[place]);
    let wide = slot.scalar.as_word();
    if wide != slot.scalar {
        let op = match wide.kind {
            Kind::Float => Op::FConvert,
            Kind::Signed => Op::SConvert,
            Kind::Unsigned => Op::UConvert,
        };
        let ty = scalar_type(editor, wide);
        value = editor.compute_before(end, op, ty, &[value]);
    }
    if wide != Scalar::U32 {
        let word = editor.globals.unsigned_type();
        value = editor.compute_before(end, Op::Bitcast, word, &[value]);
    }
    value
}

fn scalar_type(editor: &mut Editor, Scalar { kind, bits }: Scalar) -> Id {
    match kind {
        Kind::Float => editor.globals.float_type(bits),
        _ => editor.globals.integer_type(bits, kind == Kind::Signed),
    }
}

fn constant(editor: &mut Editor, value: u32) -> Id {
    let word = editor.globals.unsigned_type();
    editor.globals.number(word, value.into())
}
