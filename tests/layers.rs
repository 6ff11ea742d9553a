//! No files of `src/` import each other in a circle, and no import runs against the table of layers
//! in `docs/architecture.md`.
//!
//! A file imports another if it names something that the other defines, in a `use` or in a path.
//! Names are followed through re-exports, so `crate::ir::Inst` imports `ir/inst.rs` and not
//! `ir/mod.rs`. Declaring a module and re-exporting from it import nothing. The code for every
//! operating system counts, and that under `#[cfg(test)]` does not.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::Meta;
use syn::punctuated::Punctuated;
use syn::token::Comma;
use syn::visit::Visit;

/// The segments of a path, such as `crate::ir::Inst`.
type Segments = Vec<String>;

/// For each file, the files that it imports, each with one of the names that it takes from there.
type Imports = BTreeMap<PathBuf, BTreeMap<PathBuf, String>>;

/// The names in one module. Other modules are given by their index in `Sources::modules`.
#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: Option<usize>,
    /// A name can come twice, for two operating systems.
    children: Vec<(String, usize)>,
    defined: BTreeSet<String>,
    /// What `use` brings in, by its name here. That of a glob is `*`.
    used: Vec<(String, Segments)>,
    /// Every path in its code.
    mentioned: Vec<Segments>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Module(usize),
    DefinedIn(usize),
}

struct Sources<'a> {
    read: &'a dyn Fn(&Path) -> Option<String>,
    modules: Vec<Module>,
}

impl Sources<'_> {
    fn add_file(&mut self, file: PathBuf, parent: Option<usize>) -> usize {
        let text = (self.read)(&file).unwrap_or_else(|| panic!("cannot read {file:?}"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        self.add_module(file, parent, &parsed.items)
    }

    fn add_module(&mut self, file: PathBuf, parent: Option<usize>, items: &[syn::Item]) -> usize {
        let index = self.modules.len();
        self.modules.push(Module {
            file: file.clone(),
            parent,
            ..Module::default()
        });
        for item in items {
            let syn::Item::Mod(declared) = item else {
                self.modules[index].defined.extend(name_of(item));
                self.modules[index].visit_item(item);
                continue;
            };
            if is_for_tests(&declared.attrs) {
                continue;
            }
            let mut children = Vec::new();
            if let Some((_, items)) = &declared.content {
                children.push(self.add_module(file.clone(), Some(index), items));
            } else {
                for own in self.files_of(declared, &file) {
                    children.push(self.add_file(own, Some(index)));
                }
            }
            for child in children {
                let name = declared.ident.to_string();
                self.modules[index].children.push((name, child));
            }
        }
        index
    }

    /// There are several if `cfg_attr` gives each operating system its own.
    fn files_of(&self, declared: &syn::ItemMod, declared_in: &Path) -> Vec<PathBuf> {
        let stated = declared.attrs.iter().filter_map(stated_path);
        let stated = Vec::from_iter(stated.map(|path| declared_in.with_file_name(path)));
        if !stated.is_empty() {
            return stated;
        }
        let name = declared.ident.to_string();
        let stem = if declared_in.ends_with("mod.rs") || declared_in.ends_with("lib.rs") {
            declared_in.with_file_name(name)
        } else {
            declared_in.with_extension("").join(name)
        };
        if (self.read)(&stem.with_extension("rs")).is_some() {
            return vec![stem.with_extension("rs")];
        }
        vec![stem.join("mod.rs")]
    }

    /// What a path means in a module. It is nothing for a local name, and for one of another crate.
    /// `open` holds the look-ups in progress, since one can lead back to itself.
    fn resolve(&self, at: usize, path: &[String], open: &mut Vec<(usize, String)>) -> Vec<Meaning> {
        let mut meanings = vec![Meaning::Module(at)];
        for (position, name) in path.iter().enumerate() {
            let mut next = Vec::new();
            for &meaning in &meanings {
                match meaning {
                    Meaning::Module(module) => next.extend(self.look_up(module, name, open)),
                    // A variant or an associated item.
                    Meaning::DefinedIn(_) => next.push(meaning),
                }
            }
            // In `run::Options`, `run` is a module, even if there is also a function of that name.
            let is_module = |meaning: &Meaning| matches!(meaning, Meaning::Module(_));
            if position + 1 < path.len() && next.iter().any(is_module) {
                next.retain(is_module);
            }
            meanings = next;
        }
        meanings
    }

    fn look_up(&self, at: usize, name: &str, open: &mut Vec<(usize, String)>) -> Vec<Meaning> {
        let module = &self.modules[at];
        match name {
            "crate" => return vec![Meaning::Module(0)],
            "self" => return vec![Meaning::Module(at)],
            "super" => return Vec::from_iter(module.parent.map(Meaning::Module)),
            _ => {}
        }
        let children = module.children.iter().filter(|(own, _)| own == name);
        let mut meanings = Vec::from_iter(children.map(|&(_, child)| Meaning::Module(child)));
        if module.defined.contains(name) {
            meanings.push(Meaning::DefinedIn(at));
        }
        if open.contains(&(at, name.into())) {
            return meanings;
        }
        open.push((at, name.into()));
        for (_, path) in module.used.iter().filter(|(own, _)| own == name) {
            meanings.extend(self.resolve(at, path, open));
        }
        if meanings.is_empty() {
            for (_, path) in module.used.iter().filter(|(own, _)| own == "*") {
                for source in self.resolve(at, path, open) {
                    if let Meaning::Module(source) = source {
                        meanings.extend(self.look_up(source, name, open));
                    }
                }
            }
        }
        open.pop();
        meanings
    }
}

fn name_of(item: &syn::Item) -> Option<String> {
    let name = match item {
        syn::Item::Const(item) => &item.ident,
        syn::Item::Enum(item) => &item.ident,
        syn::Item::Fn(item) => &item.sig.ident,
        syn::Item::Macro(item) => item.ident.as_ref()?,
        syn::Item::Static(item) => &item.ident,
        syn::Item::Struct(item) => &item.ident,
        syn::Item::Trait(item) => &item.ident,
        syn::Item::Type(item) => &item.ident,
        syn::Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// The file in `#[path = "a.rs"]` or `#[cfg_attr(unix, path = "a.rs")]`.
fn stated_path(attribute: &syn::Attribute) -> Option<String> {
    let pair = if attribute.path().is_ident("cfg_attr") {
        let parts = attribute.parse_args_with(Punctuated::<Meta, Comma>::parse_terminated);
        parts.ok()?.into_iter().last()?
    } else {
        attribute.meta.clone()
    };
    let pair = pair.require_name_value().ok()?;
    if pair.path.is_ident("path")
        && let syn::Expr::Lit(value) = &pair.value
        && let syn::Lit::Str(path) = &value.lit
    {
        return Some(path.value());
    }
    None
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        _ => false,
    })
}

/// The names that a `use` brings in, each with its whole path.
fn flatten(tree: &syn::UseTree, prefix: &[String]) -> Vec<(String, Segments)> {
    let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &extended(&path.ident)),
        syn::UseTree::Name(leaf) if leaf.ident == "self" => {
            vec![(prefix[prefix.len() - 1].clone(), prefix.to_vec())]
        }
        syn::UseTree::Name(leaf) => vec![(leaf.ident.to_string(), extended(&leaf.ident))],
        syn::UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), extended(&leaf.ident))],
        syn::UseTree::Glob(_) => vec![("*".into(), prefix.to_vec())],
        syn::UseTree::Group(group) => {
            Vec::from_iter(group.items.iter().flat_map(|tree| flatten(tree, prefix)))
        }
    }
}

/// The paths among a macro's arguments, which are not parsed.
fn paths_in(tokens: TokenStream) -> Vec<Segments> {
    let mut paths: Vec<Segments> = Vec::new();
    let mut punctuation = String::new();
    for token in tokens {
        match token {
            TokenTree::Punct(mark) => {
                punctuation.push(mark.as_char());
                continue;
            }
            TokenTree::Ident(name) => match (punctuation.as_str(), paths.last_mut()) {
                ("::", Some(path)) => path.push(name.to_string()),
                (".", _) => {}
                _ => paths.push(vec![name.to_string()]),
            },
            TokenTree::Group(group) => paths.extend(paths_in(group.stream())),
            TokenTree::Literal(_) => {}
        }
        punctuation.clear();
    }
    paths
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if is_for_tests(&item.attrs) {
            return;
        }
        let is_private = matches!(item.vis, syn::Visibility::Inherited);
        for (name, path) in flatten(&item.tree, &[]) {
            if is_private || path[0] == "crate" || path[0] == "super" {
                self.mentioned.push(path.clone());
            }
            self.used.push((name, path));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|part| part.ident.to_string());
        self.mentioned.push(names.collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.mentioned.extend(paths_in(call.tokens.clone()));
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}

/// `read` gives the text of a file, by its path in `src/`.
fn imports_of(read: &dyn Fn(&Path) -> Option<String>) -> Imports {
    let modules = Vec::new();
    let mut sources = Sources { read, modules };
    sources.add_file("lib.rs".into(), None);
    let mut imports = Imports::new();
    for (index, module) in sources.modules.iter().enumerate() {
        let imported = imports.entry(module.file.clone()).or_default();
        for path in BTreeSet::from_iter(&module.mentioned) {
            for meaning in sources.resolve(index, path, &mut Vec::new()) {
                if let Meaning::DefinedIn(other) = meaning {
                    let file = sources.modules[other].file.clone();
                    imported.entry(file).or_insert_with(|| path.join("::"));
                }
            }
        }
        imported.remove(&module.file);
    }
    imports
}

/// The files on a shortest way from one to another, both included.
fn shortest_way<'a>(imports: &'a Imports, from: &'a Path, to: &Path) -> Option<Vec<&'a Path>> {
    let mut ways = VecDeque::from([vec![from]]);
    let mut seen = BTreeSet::from([from]);
    while let Some(way) = ways.pop_front() {
        let last = way[way.len() - 1];
        if last == to {
            return Some(way);
        }
        for next in imports[last].keys() {
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// The shortest circle through each import that lies on one, as `a.rs -[B]-> b.rs -[A]-> a.rs`.
fn circles(imports: &Imports) -> Vec<String> {
    let mut found = BTreeSet::new();
    for (file, imported) in imports {
        for other in imported.keys() {
            let Some(mut circle) = shortest_way(imports, other, file) else {
                continue;
            };
            let first = (0..circle.len()).min_by_key(|&at| circle[at]).unwrap();
            circle.rotate_left(first);
            circle.push(circle[0]);
            let mut text = circle[0].display().to_string();
            for pair in circle.windows(2) {
                text += &format!(" -[{}]-> {}", imports[pair[0]][pair[1]], pair[1].display());
            }
            found.insert(text);
        }
    }
    found.into_iter().collect()
}

/// The row of each folder or file in the table whose first column is headed "In `src/`".
fn rows_of(architecture: &str) -> BTreeMap<PathBuf, usize> {
    let table = architecture
        .lines()
        .skip_while(|line| !line.starts_with("| In `src/`"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate() {
        let first_cell = line.split('|').nth(1).unwrap();
        for part in first_cell.split('`').skip(1).step_by(2) {
            rows.insert(PathBuf::from(part), row);
        }
    }
    rows
}

fn breaches_of_layers(imports: &Imports, architecture: &str) -> Vec<String> {
    let mut rows = rows_of(architecture);
    rows.insert("lib.rs".into(), usize::MAX);
    let part_of = |file: &Path| PathBuf::from(file.iter().next().unwrap());
    let mut breaches = BTreeSet::new();
    let mut within_rows = Imports::new();
    for (file, imported) in imports {
        let part = part_of(file);
        let neighbours = within_rows.entry(part.clone()).or_default();
        let Some(row) = rows.get(&part) else {
            breaches.insert(format!("{} is not in the table", part.display()));
            continue;
        };
        for (other, name) in imported {
            let other_part = part_of(other);
            let import = format!("{name} in {}", file.display());
            if rows.get(&other_part) > Some(row) {
                breaches.insert(format!("{import} is from {}", other.display()));
            } else if rows.get(&other_part) == Some(row) && other_part != part {
                neighbours.insert(other_part, import);
            }
        }
    }
    breaches.into_iter().chain(circles(&within_rows)).collect()
}

fn project_imports() -> Imports {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    imports_of(&|file| std::fs::read_to_string(src.join(file)).ok())
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = project_imports();
    let of_editor = &imports[Path::new("edit/editor.rs")];
    assert!(of_editor.contains_key(Path::new("ir/module.rs")));
    let circles = circles(&imports);
    assert!(circles.is_empty(), "circles:\n{}", circles.join("\n"));
}

#[test]
fn imports_keep_to_the_table_of_layers() {
    let architecture = include_str!("../docs/architecture.md");
    let breaches = breaches_of_layers(&project_imports(), architecture);
    assert!(
        breaches.is_empty(),
        "against the table in docs/architecture.md:\n{}",
        breaches.join("\n")
    );
}

fn made_up(files: &[(&str, &str)]) -> Imports {
    imports_of(&|wanted| {
        let (_, text) = files.iter().find(|(file, _)| Path::new(file) == wanted)?;
        Some(text.to_string())
    })
}

/// With the same separator on every system.
fn as_text(findings: Vec<String>) -> String {
    findings.join("\n").replace('\\', "/")
}

#[test]
fn a_circle_is_found_through_re_exports_globs_and_macros() {
    let imports = made_up(&[
        ("lib.rs", "mod a; mod c;"),
        ("a/mod.rs", "mod x; mod y; pub use x::X; pub use y::*;"),
        ("a/x.rs", "use super::Y; pub struct X(Y);"),
        ("a/y.rs", "pub struct Y; fn f() { dbg!(crate::c::g()); }"),
        ("c.rs", "use crate::a; pub fn g() -> a::X { todo!() }"),
    ]);
    assert_eq!(
        as_text(circles(&imports)),
        "a/x.rs -[Y]-> a/y.rs -[crate::c::g]-> c.rs -[a::X]-> a/x.rs"
    );
}

#[test]
fn a_parent_may_export_what_its_child_defines_but_not_use_it_in_turn() {
    let with_parent = |parent| {
        let child = "pub struct Child(super::Parent);";
        let files = [
            ("lib.rs", "mod a;"),
            ("a/mod.rs", parent),
            ("a/b.rs", child),
        ];
        as_text(circles(&made_up(&files)))
    };
    assert_eq!(with_parent("mod b; pub use b::Child; struct Parent;"), "");
    assert_eq!(
        with_parent("mod b; struct Parent; #[cfg(test)] mod tests { use super::b::Child; }"),
        ""
    );
    assert_eq!(
        with_parent("mod b; pub use b::Child; struct Parent(Box<Child>);"),
        "a/b.rs -[super::Parent]-> a/mod.rs -[Child]-> a/b.rs"
    );
}

#[test]
fn an_import_against_the_table_is_found() {
    let imports = made_up(&[
        ("lib.rs", "mod a; mod b; mod c;"),
        ("a/mod.rs", "mod x; pub struct A;"),
        ("a/x.rs", "use crate::b::B;"),
        ("b.rs", "pub struct B(crate::a::A);"),
        ("c.rs", ""),
    ]);
    let against = |rows| {
        let table = format!("| In `src/` | Job |\n|---|---|\n{rows}");
        as_text(breaches_of_layers(&imports, &table))
    };
    assert_eq!(
        against("| `a/` | `c.rs` |\n| `b.rs` | |"),
        "c.rs is not in the table\ncrate::b::B in a/x.rs is from b.rs"
    );
    assert_eq!(
        against("| `a/`, `b.rs`, `c.rs` | |"),
        "a -[crate::b::B in a/x.rs]-> b.rs -[crate::a::A in b.rs]-> a"
    );
}
