//! Finds the paths that a Rust file names, from its tokens.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Its segments. One within the crate starts with `crate`.
pub type ItemPath = Vec<String>;

#[derive(Default)]
pub struct Imports {
    /// The modules that it declares and that have files of their own.
    pub children: Vec<String>,
    /// What each name that it imports stands for.
    pub names: HashMap<String, ItemPath>,
    /// What its own code depends on. A name that it only re-exports is not among them.
    pub used: Vec<ItemPath>,
    pub has_unsafe: bool,
}

impl Imports {
    /// Reads the file of `module`, without its tests.
    pub fn of(module: &ItemPath, text: &str) -> Result<Self> {
        let tokens: TokenStream = text.parse().map_err(|cause| anyhow!("{cause}"))?;
        let mut imports = Self::default();
        imports.scan(module, tokens);
        Ok(imports)
    }

    fn scan(&mut self, scope: &ItemPath, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let rest = &tokens[at..];
            let to_semicolon = || rest.iter().position(|it| is(it, ";")).unwrap_or(rest.len());
            at += match rest {
                [hash, TokenTree::Group(attribute), ..]
                    if is(hash, "#") && is_for_tests(&attribute.stream()) =>
                {
                    let is_end = |it: &TokenTree| {
                        is(it, ";")
                            || matches!(it, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace)
                    };
                    rest.iter().position(is_end).unwrap_or(rest.len()) + 1
                }
                [_, name, body, ..] if is(token, "mod") => {
                    match body {
                        TokenTree::Group(body) => self.scan(&joined(scope, name), body.stream()),
                        _ => self.children.push(name.to_string()),
                    }
                    3
                }
                [_, keyword, ..] if is(token, "pub") && is(keyword, "use") => {
                    self.import(scope, &Vec::new(), &rest[2..to_semicolon()], false);
                    to_semicolon()
                }
                [_, next, ..] if is(token, "use") && !is(next, "<") => {
                    self.import(scope, &Vec::new(), &rest[1..to_semicolon()], true);
                    to_semicolon()
                }
                [TokenTree::Group(group), ..] => {
                    self.scan(scope, group.stream());
                    1
                }
                // A field or a method may have the name of an import.
                [_, TokenTree::Ident(_), ..] if is(token, ".") => 2,
                [TokenTree::Ident(_), ..] => {
                    self.has_unsafe |= is(token, "unsafe");
                    let path = leading_path(rest);
                    let length = 3 * path.len() - 2;
                    if path.len() > 1 || self.names.contains_key(&path[0]) {
                        self.used.push(self.absolute(scope, path));
                    }
                    length
                }
                _ => 1,
            };
        }
    }

    /// Takes in the trees of a `use`, which all start with `prefix`.
    fn import(&mut self, scope: &ItemPath, prefix: &ItemPath, trees: &[TokenTree], is_used: bool) {
        for tree in trees.split(|it| is(it, ",")).filter(|tree| !tree.is_empty()) {
            let mut path = [prefix.clone(), leading_path(tree)].concat();
            if let [.., TokenTree::Group(branches)] = tree {
                self.import(scope, &path, &Vec::from_iter(branches.stream()), is_used);
                continue;
            }
            path.pop_if(|last| last == "self");
            let name = match tree {
                [.., keyword, name] if is(keyword, "as") => name.to_string(),
                _ => path.last().cloned().unwrap_or_default(),
            };
            let path = self.absolute(scope, path);
            self.used.extend(is_used.then(|| path.clone()));
            self.names.insert(name, path);
        }
    }

    fn absolute(&self, scope: &ItemPath, path: ItemPath) -> ItemPath {
        let up = path.iter().take_while(|it| *it == "super").count();
        match path[0].as_str() {
            "super" => [&scope[..scope.len() - up], &path[up..]].concat(),
            "self" => [scope, &path[1..]].concat(),
            first if self.children.iter().any(|it| it == first) => [&scope[..], &path].concat(),
            first => self.names.get(first).map(|it| [it, &path[1..]].concat()).unwrap_or(path),
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_for_tests(attribute: &TokenStream) -> bool {
    ["cfg(test)", "cfg(any(test,fuzzing))"]
        .contains(&attribute.to_string().replace(' ', "").as_str())
}

pub fn joined(path: &ItemPath, name: &impl ToString) -> ItemPath {
    [&path[..], &[name.to_string()]].concat()
}

/// The segments of the `a::b::c` that the tokens start with.
fn leading_path(tokens: &[TokenTree]) -> ItemPath {
    match tokens {
        [TokenTree::Ident(name), one, two, rest @ ..] if is(one, ":") && is(two, ":") => {
            [vec![name.to_string()], leading_path(rest)].concat()
        }
        [TokenTree::Ident(name), ..] => vec![name.to_string()],
        _ => Vec::new(),
    }
}
