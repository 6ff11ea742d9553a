//! New inputs and outputs for a shader: where a value can come from, and where it can go, so that
//! no compiler can fold it or drop it.
//!
//! A vertex or fragment shader gets stage variables, and any other gets buffers. Those hold 32-bit
//! numbers, which need no capability, so a boolean or a number of another width is converted.

use spirv::{Capability, Decoration, Dim, ExecutionModel, Op, StorageClass};

use super::Editor;
use crate::analysis::Facts;
use crate::ir::{Id, Inst};

/// Every Vulkan device has 4 colour attachments and 16 vertex attributes.
const OUTPUT_LOCATIONS: u32 = 4;
const INPUT_LOCATIONS: u32 = 16;

/// Hands out the locations and bindings of one edit.
pub struct Ports {
    /// The stage of all entry points, if it has plain inputs and outputs.
    stage: Option<ExecutionModel>,
    next_binding: u32,
}

impl Ports {
    pub fn new(facts: &Facts) -> Self {
        let is_all = |&stage: &ExecutionModel| {
            let mut models = facts.entry_points().map(Inst::execution_model).peekable();
            models.peek().is_some() && models.all(|model| model == Some(stage))
        };
        let bindings = facts
            .marks_of(Decoration::Binding)
            .filter_map(Inst::decoration_value);
        Self {
            stage: [ExecutionModel::Vertex, ExecutionModel::Fragment]
                .into_iter()
                .find(is_all),
            next_binding: bindings.max().map_or(0, |last| last.saturating_add(1)),
        }
    }

    /// Whether [`Self::read`] can give a value of this type.
    pub fn can_read(facts: &Facts, ty: Id) -> bool {
        let is_handle = |ty: &Inst| is_resource(ty) || is_address(ty);
        Self::can_write(facts, ty) || (is_shader(facts) && facts.def(ty).is_some_and(is_handle))
    }

    /// Whether [`Self::write`] takes a value of this type.
    pub fn can_write(facts: &Facts, ty: Id) -> bool {
        is_shader(facts) && scalar_type(facts, ty).is_some()
    }

    /// Adds an input, and returns the pointer from which [`Self::read`] gets values of this type.
    pub fn add_input(&mut self, editor: &mut Editor, ty: Id) -> Port {
        let facts = editor.facts;
        if facts.def(ty).is_some_and(is_resource) {
            let variable = editor.new_global(StorageClass::UniformConstant, ty);
            self.bind(editor, variable);
            if facts.def(ty).and_then(Inst::image_dim) == Some(Dim::DimSubpassData) {
                editor.decorate(variable, Decoration::InputAttachmentIndex, 0);
            }
            return Port::whole(variable, ty);
        }
        let Some(scalar) = scalar_type(facts, ty) else {
            return self.add_buffer(editor, StorageClass::Uniform, Decoration::Block, ty);
        };
        let carrier = carrier_type(editor, ty, scalar);
        let location = editor.fresh_location(StorageClass::Input);
        if self.stage.is_none() || location >= INPUT_LOCATIONS {
            return self.add_buffer(editor, StorageClass::Uniform, Decoration::Block, carrier);
        }
        let variable = editor.new_global(StorageClass::Input, carrier);
        editor.decorate(variable, Decoration::Location, location);
        if self.stage == Some(ExecutionModel::Fragment) && scalar.op() != Op::TypeFloat {
            editor.declare(Inst::mark(variable, Decoration::Flat));
        }
        Port::whole(variable, carrier)
    }

    /// Loads a value of type `ty` from an input for that type, just before `place`.
    pub fn read(editor: &mut Editor, input: Port, ty: Id, place: &Inst) -> Id {
        let pointer = input.pointer(editor, place);
        let loaded = editor.compute_before(place, Op::Load, input.ty, &[pointer]);
        match scalar_type(editor.facts, ty).map(Inst::op) {
            _ if input.ty == ty => loaded,
            Some(Op::TypeBool) => {
                let zero = unsigned_like(editor, ty, input.ty, 0);
                editor.compute_before(place, Op::INotEqual, ty, &[loaded, zero])
            }
            Some(Op::TypeFloat) => editor.compute_before(place, Op::FConvert, ty, &[loaded]),
            _ => editor.compute_before(place, Op::SConvert, ty, &[loaded]),
        }
    }

    /// Stores a value of type `ty` to a new output, just before `place`.
    pub fn write(&mut self, editor: &mut Editor, value: Id, ty: Id, place: &Inst) {
        let Some(scalar) = scalar_type(editor.facts, ty) else {
            return;
        };
        let carrier = carrier_type(editor, ty, scalar);
        let converted = match scalar.op() {
            _ if carrier == ty => value,
            Op::TypeBool => {
                let [one, zero] = [1, 0].map(|number| unsigned_like(editor, ty, carrier, number));
                editor.compute_before(place, Op::Select, carrier, &[value, one, zero])
            }
            Op::TypeFloat => editor.compute_before(place, Op::FConvert, carrier, &[value]),
            _ => editor.compute_before(place, Op::SConvert, carrier, &[value]),
        };
        let pointer = self.add_output(editor, carrier).pointer(editor, place);
        editor.insert_before(place, Inst::statement(Op::Store, [pointer, converted]));
    }

    fn add_output(&mut self, editor: &mut Editor, ty: Id) -> Port {
        let location = editor.fresh_location(StorageClass::Output);
        if self.stage.is_some() && location < OUTPUT_LOCATIONS {
            let variable = editor.new_global(StorageClass::Output, ty);
            editor.decorate(variable, Decoration::Location, location);
            Port::whole(variable, ty)
        } else {
            let (class, kind) = editor.storage_buffer_kind();
            self.add_buffer(editor, class, kind, ty)
        }
    }

    fn add_buffer(
        &mut self,
        editor: &mut Editor,
        class: StorageClass,
        kind: Decoration,
        ty: Id,
    ) -> Port {
        let variable = editor.new_buffer(class, kind, ty);
        self.bind(editor, variable);
        Port {
            variable,
            ty,
            buffer_class: Some(class),
        }
    }

    fn bind(&mut self, editor: &mut Editor, variable: Id) {
        editor.decorate(variable, Decoration::DescriptorSet, 0);
        editor.decorate(variable, Decoration::Binding, self.next_binding);
        self.next_binding = self.next_binding.saturating_add(1);
    }
}

/// A new variable that holds one value of type `ty`: as a whole, or as a buffer's only member.
#[derive(Clone, Copy)]
pub struct Port {
    variable: Id,
    ty: Id,
    buffer_class: Option<StorageClass>,
}

impl Port {
    fn whole(variable: Id, ty: Id) -> Self {
        Self {
            variable,
            ty,
            buffer_class: None,
        }
    }

    fn pointer(self, editor: &mut Editor, place: &Inst) -> Id {
        let Some(class) = self.buffer_class else {
            return self.variable;
        };
        let pointer_type = editor.globals.pointer_type(class, self.ty);
        let unsigned = editor.globals.unsigned_type();
        let first = editor.globals.number(unsigned, 0);
        let operands = [self.variable, first];
        editor.compute_before(place, Op::AccessChain, pointer_type, &operands)
    }
}

impl Editor<'_> {
    /// Inserts an instruction whose operands are all ids, and returns its result.
    pub fn compute_before(&mut self, place: &Inst, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.globals.fresh_id();
        self.insert_before(place, Inst::value(op, ty, id, operands.iter().copied()));
        id
    }

    /// How a storage buffer is declared in the module's version.
    pub fn storage_buffer_kind(&self) -> (StorageClass, Decoration) {
        if self.facts.module().version() >= (1, 3) {
            (StorageClass::StorageBuffer, Decoration::Block)
        } else {
            (StorageClass::Uniform, Decoration::BufferBlock)
        }
    }

    /// Adds a buffer, not yet bound, whose only member is of type `ty`.
    pub fn new_buffer(&mut self, class: StorageClass, kind: Decoration, ty: Id) -> Id {
        let block = self.globals.own_type(Op::TypeStruct, ty);
        self.declare(Inst::mark(block, kind));
        self.declare(Inst::member_offset(block, 0, 0));
        self.new_global(class, block)
    }

    /// Adds a global variable that holds a value of type `ty`.
    pub fn new_global(&mut self, class: StorageClass, ty: Id) -> Id {
        let pointer_type = self.globals.pointer_type(class, ty);
        let id = self.globals.fresh_id();
        self.add_variable(None, Inst::variable(pointer_type, id, class, None));
        id
    }
}

/// A kernel or a library has no place for a descriptor or a stage variable.
fn is_shader(facts: &Facts) -> bool {
    facts.has_capability(Capability::Shader) && facts.entry_points().next().is_some()
}

fn is_resource(ty: &Inst) -> bool {
    use Op::*;
    matches!(
        ty.op(),
        TypeImage | TypeSampler | TypeSampledImage | TypeAccelerationStructureKHR
    )
}

fn is_address(ty: &Inst) -> bool {
    ty.storage_class() == Some(StorageClass::PhysicalStorageBuffer)
}

/// The type of a boolean or a number, or of the components of a short vector of them.
fn scalar_type(facts: &Facts, ty: Id) -> Option<&Inst> {
    let mut ty = facts.def(ty)?;
    if ty.op() == Op::TypeVector && ty.component_count()? <= 4 {
        ty = facts.def(ty.element_type()?)?;
    }
    matches!(ty.op(), Op::TypeBool | Op::TypeInt | Op::TypeFloat).then_some(ty)
}

/// The type of 32-bit numbers in which a value of type `ty` enters or leaves the shader.
fn carrier_type(editor: &mut Editor, ty: Id, scalar: &Inst) -> Id {
    let component = match scalar.op() {
        _ if scalar.width() == Some(32) => return ty,
        Op::TypeFloat => editor.globals.float_type(32),
        _ => editor.globals.unsigned_type(),
    };
    match editor.facts.def(ty).and_then(Inst::component_count) {
        Some(count) => editor.globals.vector_type(component, count),
        None => component,
    }
}

/// A constant of the carrier type of the boolean type `ty`, with `number` in each component.
fn unsigned_like(editor: &mut Editor, ty: Id, carrier: Id, number: u64) -> Id {
    let unsigned = editor.globals.unsigned_type();
    let scalar = editor.globals.number(unsigned, number);
    match editor.facts.def(ty).and_then(Inst::component_count) {
        Some(count) => editor
            .globals
            .composite(carrier, &vec![scalar; count as usize]),
        None => scalar,
    }
}
