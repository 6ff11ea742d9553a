//! Makes a shader log the results of some of its instructions.

use anyhow::{Context, Result};
use spirv::Op;

use super::recorder::{Layout, Recorder, WASTE};
use crate::analysis::Facts;
use crate::edit::{Cascade, Editor};
use crate::ir::{Id, Inst, InstId, Set};
use crate::reflect::{Address, Descriptors, Given, Inputs, Shader};
use crate::semantics::{Kind, Scalar};

/// A value with more scalars and vectors than this gets no probe.
const MAX_LEAVES: usize = 4;

/// A shader with probes.
pub struct Probed {
    pub shader: Shader,
    pub inputs: Inputs,
    /// The name of the resource that has the log.
    pub log: String,
    pub layout: Layout,
    /// Stream `n` is at `n - 1`.
    pub streams: Vec<Stream>,
}

pub struct Stream {
    /// `None` for the stream that logs a constant boolean, to see if booleans can be logged.
    pub inst: Option<InstId>,
    pub leaf: Leaf,
    /// The type that is logged.
    pub ty: Id,
}

/// A scalar or a vector within a value.
#[derive(Clone)]
pub struct Leaf {
    path: Vec<u32>,
    ty: Id,
    scalar: Scalar,
    pub count: u32,
}

impl Leaf {
    pub fn is_boolean(&self) -> bool {
        self.scalar == Scalar::BOOL
    }

    /// A buffer cannot hold a boolean, and needs a feature for a narrow number.
    pub fn logged_scalar(&self) -> Scalar {
        if self.scalar.bits < 32 {
            self.scalar.as_word()
        } else {
            self.scalar
        }
    }

    fn logged_type(&self, editor: &mut Editor) -> Id {
        if self.scalar.bits >= 32 {
            return self.ty;
        }
        let scalar = match self.scalar.kind {
            Kind::Float => editor.globals.float_type(32),
            kind => editor.globals.integer_type(32, kind == Kind::Signed),
        };
        match self.count {
            1 => scalar,
            count => editor.globals.vector_type(scalar, count),
        }
    }
}

pub fn can_probe(facts: &Facts, inst: &Inst) -> bool {
    inst.condition().is_some() || leaves_of_result(facts, inst).is_some()
}

fn leaves_of_result(facts: &Facts, inst: &Inst) -> Option<Vec<Leaf>> {
    if matches!(inst.op(), Op::Undef | Op::Function) {
        return None;
    }
    let mut leaves = Vec::new();
    add_leaves(facts, inst.ty()?, &[], &mut leaves)?;
    (!leaves.is_empty()).then_some(leaves)
}

fn add_leaves(facts: &Facts, ty: Id, path: &[u32], leaves: &mut Vec<Leaf>) -> Option<()> {
    let def = facts.def(ty)?;
    let count = match def.op() {
        Op::TypeStruct => def.member_count(),
        Op::TypeVector | Op::TypeMatrix | Op::TypeArray => facts.length(def)?,
        _ => 1,
    };
    let scalar = match def.op() {
        Op::TypeVector if count <= 4 => Scalar::computable(facts.def(def.element_type()?)?),
        _ => Scalar::computable(def),
    };
    // Booleans are logged one by one.
    if let Some(scalar) = scalar.filter(|&it| it != Scalar::BOOL || count == 1) {
        let path = path.to_vec();
        leaves.push(Leaf {
            path,
            ty,
            scalar,
            count,
        });
        return (leaves.len() <= MAX_LEAVES).then_some(());
    }
    let has_parts = matches!(
        def.op(),
        Op::TypeStruct | Op::TypeVector | Op::TypeMatrix | Op::TypeArray
    );
    if !has_parts || count as usize > MAX_LEAVES || path.len() > MAX_LEAVES {
        return None;
    }
    for index in 0..count {
        add_leaves(
            facts,
            def.part_type(index)?,
            &[path, &[index]].concat(),
            leaves,
        )?;
    }
    Some(())
}

/// Probes those of the `chosen` instructions that can have a probe, for one invocation.
pub fn probe(
    shader: &Shader,
    inputs: &Inputs,
    chosen: &Set<InstId>,
    watched: [u32; 3],
) -> Result<Probed> {
    let facts = &shader.source.facts;
    let mut editor = Editor::new(facts);
    let streams = plan_streams(&mut editor, chosen);
    let mut types = vec![(editor.globals.unsigned_type(), 4)];
    for stream in &streams {
        if types.iter().all(|&(ty, _)| ty != stream.ty) {
            let count = stream.leaf.count.next_power_of_two() as usize;
            types.push((stream.ty, stream.leaf.logged_scalar().bytes() * count));
        }
    }
    let layout = Layout::new(streams.len() as u32 + 1, &types);

    let taken = Descriptors::of(&shader.stages())?.bindings;
    let address = |binding| Address { set: 0, binding };
    let is_free = |&binding: &u32| {
        let name = address(binding).name(0);
        !taken.contains_key(&address(binding))
            && !inputs.given.contains_key(&name)
            && inputs
                .data
                .as_ref()
                .is_none_or(|data| !data.views.contains_key(&name))
    };
    let mut free = (0..u32::MAX).filter(is_free);
    let bindings = [(); 2].map(|()| free.next().expect("some binding is free"));
    let recorder = Recorder::add(&mut editor, shader, &layout, bindings, watched);

    let main = shader.function().context("the entry point has no code")?;
    let start = place_after(facts, &facts.body(main)[0])?;
    add_calls(&mut editor, &recorder, &streams, start)?;
    let module = editor.finish(Cascade::Nothing, None);

    let [log, next] = bindings.map(|binding| address(binding).name(0));
    let mut inputs = inputs.clone();
    inputs
        .given
        .insert(log.clone(), Given::Bytes(layout.empty_log()));
    inputs
        .given
        .insert(next, Given::Bytes(layout.table_of_next()));
    Ok(Probed {
        shader: shader.in_module(module)?,
        inputs,
        log,
        layout,
        streams,
    })
}

fn plan_streams(editor: &mut Editor, chosen: &Set<InstId>) -> Vec<Stream> {
    let facts = editor.facts;
    let single = |ty, scalar| Leaf {
        path: Vec::new(),
        ty,
        scalar,
        count: 1,
    };
    let mut leaves = vec![(None, single(editor.globals.bool_type(), Scalar::BOOL))];
    let label = single(editor.globals.unsigned_type(), Scalar::U32);
    for inst in facts
        .insts()
        .iter()
        .filter(|inst| chosen.contains(&inst.name()))
    {
        let own = match inst.condition() {
            Some(_) => vec![label.clone()],
            None => leaves_of_result(facts, inst).unwrap_or_default(),
        };
        leaves.extend(own.into_iter().map(|leaf| (Some(inst.name()), leaf)));
    }
    let stream = |(inst, leaf): (_, Leaf)| {
        let ty = leaf.logged_type(editor);
        Stream { inst, leaf, ty }
    };
    leaves.into_iter().map(stream).collect()
}

/// `start` is the first place for code in the entry point.
fn add_calls(
    editor: &mut Editor,
    recorder: &Recorder,
    streams: &[Stream],
    start: &Inst,
) -> Result<()> {
    let facts = editor.facts;
    let (void, word) = (editor.globals.void(), editor.globals.unsigned_type());
    editor.compute_before(start, Op::FunctionCall, void, &[recorder.watch]);
    let (mut branches, mut labels) = (Vec::new(), Set::default());
    for (number, stream) in (WASTE + 1..).zip(streams) {
        let number = editor.globals.number(word, number.into());
        let (place, value) = match stream.inst.and_then(|name| facts.inst(name)) {
            None => (start, editor.globals.boolean(true)),
            Some(inst) => match inst.result() {
                Some(id) => (place_after(facts, inst)?, id),
                None => {
                    branches.push((inst, number));
                    continue;
                }
            },
        };
        let value = as_logged(editor, place, value, stream);
        let record = recorder.record.iter().find(|(ty, _)| *ty == stream.ty);
        let record = record.expect("each type has a function").1;
        editor.compute_before(place, Op::FunctionCall, void, &[record, number, value]);
    }
    for (branch, number) in branches {
        let (cfg, block) = facts.block_of(branch).context("a function is malformed")?;
        editor.compute_before(
            cfg[block].end_of_code(),
            Op::FunctionCall,
            void,
            &[recorder.leave, number],
        );
        for label in branch.targets().filter(|&label| labels.insert(label)) {
            let place = place_after(facts, facts.def(label).context("a label is missing")?)?;
            let (id, label) = (
                editor.globals.fresh_id(),
                editor.globals.number(word, label.0.into()),
            );
            editor.prepend(
                place,
                Inst::value(Op::FunctionCall, void, id, [recorder.arrive, label]),
            );
        }
    }
    Ok(())
}

/// The first instruction after this one before which a call may stand.
fn place_after<'a>(facts: &'a Facts, inst: &Inst) -> Result<&'a Inst> {
    let position = facts
        .position(inst.name())
        .context("it is not in the module")?;
    let is_opening = |inst: &Inst| {
        matches!(inst.op(), Op::FunctionParameter | Op::Label | Op::Phi)
            || inst.is_variable()
            || inst.is_line()
            || facts.is_non_semantic(inst)
    };
    let mut later = facts.insts()[position + 1..].iter();
    later
        .find(|inst| !is_opening(inst))
        .context("a block has no end")
}

fn as_logged(editor: &mut Editor, place: &Inst, mut value: Id, stream: &Stream) -> Id {
    let leaf = &stream.leaf;
    if !leaf.path.is_empty() {
        let part = editor.globals.fresh_id();
        editor.insert_before(place, Inst::extract(leaf.ty, part, value, &leaf.path));
        value = part;
    }
    if leaf.is_boolean() {
        let [one, zero] = [1, 0].map(|bits| editor.globals.number(stream.ty, bits));
        return editor.compute_before(place, Op::Select, stream.ty, &[value, one, zero]);
    }
    let op = match leaf.scalar.kind {
        _ if leaf.ty == stream.ty => return value,
        Kind::Float => Op::FConvert,
        Kind::Signed => Op::SConvert,
        Kind::Unsigned => Op::UConvert,
    };
    editor.compute_before(place, op, stream.ty, &[value])
}
