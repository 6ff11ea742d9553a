//! The buffers and the functions with which a probed shader keeps its log.
//!
//! The log is an array of *entries*. An entry has a time, and room for one value of each type that is
//! logged. A *stream* is a row of entries, for the results of one instruction. Its last entry is
//! written over and over, so a long loop leaves its first values and its last. In GLSL:
//!
//! ```text
//! void record(uint stream, T value) {
//!     switch (is_watched) { case 1:
//!         uint entry = cursors[stream];
//!         log[entry].value_of_T = value;
//!         log[entry].time = clock++;
//!         cursors[stream] = next[entry];
//!     }
//! }
//! ```
//!
//! The suspect compiles this too, and may have a bug in any arithmetic. So `next` is a table, and
//! only the interpreter's times are used.

use spirv::{BuiltIn, Decoration, Op, StorageClass as Class};

use crate::edit::Editor;
use crate::ir::{Id, Inst, Word};
use crate::reflect::{Shader, Stage};

/// The stream that takes what nobody wants to know.
pub const WASTE: u32 = 0;

/// Where everything is in the log's buffer.
pub struct Layout {
    /// Of each stream.
    pub length: u32,
    pub streams: u32,
    /// The bytes of an entry, whose time comes first.
    pub stride: usize,
    /// Each type that is logged, with its offset in an entry.
    pub members: Vec<(Id, usize)>,
}

impl Layout {
    /// `types` are scalars and vectors, each with the bytes that it is aligned to.
    pub fn new(streams: u32, types: &[(Id, usize)]) -> Self {
        const ENTRIES: u32 = 16384;
        let (mut members, mut end) = (Vec::new(), 4_usize);
        for &(ty, bytes) in types {
            let offset = end.next_multiple_of(bytes);
            members.push((ty, offset));
            end = offset + bytes;
        }
        Self {
            length: (ENTRIES / streams).clamp(2, 64),
            streams,
            stride: end.next_multiple_of(32),
            members,
        }
    }

    /// A time with all bits set marks an entry that is not written.
    pub fn empty_log(&self) -> Vec<u8> {
        vec![0xff; (self.streams * self.length) as usize * self.stride]
    }

    pub fn table_of_next(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for entry in 0..self.streams * self.length {
            let is_last = (entry + 1) % self.length == 0;
            bytes.extend((entry + u32::from(!is_last)).to_le_bytes());
        }
        bytes
    }
}

/// The functions that probes call.
pub struct Recorder {
    /// `watch()` starts the log if this is the watched invocation.
    pub watch: Id,
    /// `record(stream, value)`, for each type.
    pub record: Vec<(Id, Id)>,
    /// `leave(stream)` comes before a branch, and `arrive(label)` at each of its targets. The two
    /// record the label in the stream.
    pub leave: Id,
    pub arrive: Id,
}

struct Variables {
    buffer_class: Class,
    log: Id,
    next: Id,
    cursors: Id,
    clock: Id,
    is_watched: Id,
    /// The stream of the branch that has just been taken.
    pending: Id,
}

impl Recorder {
    /// `watched` is a pixel, a vertex's index, or a global invocation id. The first of the layout's
    /// types must be the unsigned integer.
    pub fn add(
        editor: &mut Editor,
        shader: &Shader,
        layout: &Layout,
        bindings: [u32; 2],
        watched: [u32; 3],
    ) -> Self {
        let variables = Variables::add(editor, layout, bindings);
        let mut record = Vec::new();
        for (index, &(ty, _)) in layout.members.iter().enumerate() {
            record.push((ty, add_record(editor, &variables, ty, index as u32 + 1)));
        }
        let word = editor.globals.unsigned_type();

        let (mut code, [stream]) = Code::new(editor, [word]);
        code.store(variables.pending, stream);
        let leave = code.finish();

        let (mut code, [label]) = Code::new(editor, [word]);
        let stream = code.compute(Op::Load, word, &[variables.pending]);
        let void = code.editor.globals.void();
        code.compute(Op::FunctionCall, void, &[record[0].1, stream, label]);
        let waste = code.number(WASTE);
        code.store(variables.pending, waste);
        let arrive = code.finish();

        let watch = add_watch(editor, shader, &variables, watched);
        Self {
            watch,
            record,
            leave,
            arrive,
        }
    }
}

impl Variables {
    fn add(editor: &mut Editor, layout: &Layout, bindings: [u32; 2]) -> Self {
        let word = editor.globals.unsigned_type();
        let mut members = vec![(word, 0)];
        members.extend(&layout.members);
        let entry = editor
            .globals
            .own_struct(members.iter().map(|member| member.0));
        for (index, &(_, offset)) in members.iter().enumerate() {
            editor.declare(Inst::member_offset(entry, index as u32, offset as u32));
        }
        let (buffer_class, kind) = editor.storage_buffer_kind();
        let mut add_buffer = |element, stride: usize, binding| {
            let array = editor.globals.own_type(Op::TypeRuntimeArray, element);
            editor.decorate(array, Decoration::ArrayStride, stride as u32);
            let variable = editor.new_buffer(buffer_class, kind, array);
            editor.decorate(variable, Decoration::DescriptorSet, 0);
            editor.decorate(variable, Decoration::Binding, binding);
            variable
        };
        let log = add_buffer(entry, layout.stride, bindings[0]);
        let next = add_buffer(word, 4, bindings[1]);

        let mut starts = Vec::new();
        for stream in 0..layout.streams {
            starts.push(editor.globals.number(word, (stream * layout.length).into()));
        }
        let array = editor.globals.own_array(word, layout.streams);
        let starts = editor.globals.composite(array, &starts);
        let zero = editor.globals.number(word, 0);
        let mut add_private = |ty, value| {
            let pointer = editor.globals.pointer_type(Class::Private, ty);
            let id = editor.globals.fresh_id();
            editor.add_variable(
                None,
                Inst::variable(pointer, id, Class::Private, Some(value)),
            );
            id
        };
        Self {
            buffer_class,
            log,
            next,
            cursors: add_private(array, starts),
            clock: add_private(word, zero),
            is_watched: add_private(word, zero),
            pending: add_private(word, zero),
        }
    }
}

fn add_record(editor: &mut Editor, variables: &Variables, ty: Id, member: u32) -> Id {
    let word = editor.globals.unsigned_type();
    let (mut code, [stream, value]) = Code::new(editor, [word, ty]);
    let [zero, one, member] = [0, 1, member].map(|number| code.number(number));
    let is_watched = code.compute(Op::Load, word, &[variables.is_watched]);
    code.go_on_only_if(is_watched, 1);
    let cursor = code.chain(Class::Private, word, &[variables.cursors, stream]);
    let entry = code.compute(Op::Load, word, &[cursor]);
    let place = code.chain(
        variables.buffer_class,
        ty,
        &[variables.log, zero, entry, member],
    );
    code.store(place, value);
    let time = code.compute(Op::Load, word, &[variables.clock]);
    let place = code.chain(
        variables.buffer_class,
        word,
        &[variables.log, zero, entry, zero],
    );
    code.store(place, time);
    let later = code.compute(Op::IAdd, word, &[time, one]);
    code.store(variables.clock, later);
    let place = code.chain(variables.buffer_class, word, &[variables.next, zero, entry]);
    let next = code.compute(Op::Load, word, &[place]);
    code.store(cursor, next);
    code.finish()
}

fn add_watch(editor: &mut Editor, shader: &Shader, variables: &Variables, watched: [u32; 3]) -> Id {
    let word = editor.globals.unsigned_type();
    let (built_in, axes) = match shader.stage {
        Stage::Fragment => (BuiltIn::FragCoord, 2),
        Stage::Vertex => (BuiltIn::VertexIndex, 1),
        _ => (BuiltIn::GlobalInvocationId, 3),
    };
    let (variable, scalar) = built_in_variable(editor, shader, built_in);
    let (mut code, []) = Code::new(editor, []);
    for (axis, &wanted) in watched.iter().enumerate().take(axes) {
        let mut place = variable;
        if axes > 1 {
            let axis = code.number(axis as u32);
            place = code.chain(Class::Input, scalar, &[variable, axis]);
        }
        let mut own = code.compute(Op::Load, scalar, &[place]);
        if built_in == BuiltIn::FragCoord {
            own = code.compute(Op::ConvertFToU, word, &[own]);
        }
        code.go_on_only_if(own, wanted);
    }
    let one = code.number(1);
    code.store(variables.is_watched, one);
    code.finish()
}

/// With the type of its components. An entry point may have a built-in only once.
fn built_in_variable(editor: &mut Editor, shader: &Shader, built_in: BuiltIn) -> (Id, Id) {
    let source = &shader.source;
    for variable in shader.variables() {
        if source.decoration(variable.id, None, Decoration::BuiltIn) == Some(built_in as u32) {
            let component = source.facts.def(variable.ty).and_then(Inst::element_type);
            return (variable.id, component.unwrap_or(variable.ty));
        }
    }
    let scalar = match built_in {
        BuiltIn::FragCoord => editor.globals.float_type(32),
        _ => editor.globals.unsigned_type(),
    };
    let ty = match built_in {
        BuiltIn::FragCoord => editor.globals.vector_type(scalar, 4),
        BuiltIn::GlobalInvocationId => editor.globals.vector_type(scalar, 3),
        _ => scalar,
    };
    let variable = editor.new_global(Class::Input, ty);
    editor.decorate(variable, Decoration::BuiltIn, built_in as u32);
    (variable, scalar)
}

/// A void function that is being written.
struct Code<'e, 'a> {
    editor: &'e mut Editor<'a>,
    id: Id,
    insts: Vec<Inst>,
    /// The merge blocks of the selections that are open, the innermost last.
    merges: Vec<Id>,
}

impl<'e, 'a> Code<'e, 'a> {
    /// With its parameters.
    fn new<const N: usize>(editor: &'e mut Editor<'a>, types: [Id; N]) -> (Self, [Id; N]) {
        let void = editor.globals.void();
        let signature = editor.globals.function_type(void, &types);
        let id = editor.globals.fresh_id();
        let mut code = Self {
            editor,
            id,
            insts: vec![Inst::function(void, id, signature)],
            merges: Vec::new(),
        };
        let parameters = types.map(|ty| code.compute(Op::FunctionParameter, ty, &[]));
        code.insts.push(Inst::label(code.editor.globals.fresh_id()));
        (code, parameters)
    }

    fn number(&mut self, value: u32) -> Id {
        let word = self.editor.globals.unsigned_type();
        self.editor.globals.number(word, value.into())
    }

    fn compute(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.editor.globals.fresh_id();
        self.insts
            .push(Inst::value(op, ty, id, operands.iter().copied()));
        id
    }

    fn chain(&mut self, class: Class, pointee: Id, operands: &[Id]) -> Id {
        let pointer = self.editor.globals.pointer_type(class, pointee);
        self.compute(Op::AccessChain, pointer, operands)
    }

    fn store(&mut self, pointer: Id, value: Id) {
        self.insts
            .push(Inst::statement(Op::Store, [pointer, value]));
    }

    /// The rest of the function runs only if the integer `selector` is `wanted`.
    fn go_on_only_if(&mut self, selector: Id, wanted: u32) {
        let [case, merge] = [(); 2].map(|()| self.editor.globals.fresh_id());
        let switch = Inst::statement(Op::Switch, [selector, merge]);
        self.insts.extend([
            Inst::selection_merge(merge),
            switch.with_more([Word::Literal(wanted), Word::Id(case)]),
            Inst::label(case),
        ]);
        self.merges.push(merge);
    }

    fn finish(mut self) -> Id {
        while let Some(merge) = self.merges.pop() {
            self.insts.extend([Inst::branch(merge), Inst::label(merge)]);
        }
        self.insts.push(Inst::statement(Op::Return, []));
        self.insts.push(Inst::statement(Op::FunctionEnd, []));
        self.editor.add_function(self.insts);
        self.id
    }
}
