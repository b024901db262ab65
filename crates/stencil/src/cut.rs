//! Copies the declared tokens of a text that is known to be JSON. No value is parsed, so none can change.

use std::borrow::Cow;

use crate::StencilError;
use crate::shape::{Id, Kind, Shapes};

/// Of the objects and arrays that are looked into. One that is kept or dropped whole may be deeper.
const DEPTH_MAX: usize = 256;

#[derive(Default)]
pub(crate) struct Cut {
    pub text: String,
    pub removed: usize,
    /// Bytes of whitespace between the input's tokens.
    pub spaces: usize,
}

pub(crate) fn cut(shapes: &mut Shapes<'_>, root: Id, json: &str) -> Result<Cut, StencilError> {
    let mut cutter = Cutter { shapes, rest: json, cut: Cut::default() };
    cutter.value(root, 0)?;
    cutter.peek();
    Ok(cutter.cut)
}

struct Cutter<'a, 's> {
    shapes: &'a mut Shapes<'s>,
    rest: &'a str,
    cut: Cut,
}

impl<'a> Cutter<'a, '_> {
    fn value(&mut self, shape: Id, depth: usize) -> Result<(), StencilError> {
        let kind = match self.peek() {
            Some(b'{') if !self.shapes.keeps_whole(shape, Kind::Object)? => Kind::Object,
            Some(b'[') if !self.shapes.keeps_whole(shape, Kind::Array)? => Kind::Array,
            _ => {
                self.pass(true);
                return Ok(());
            }
        };
        if depth == DEPTH_MAX {
            let problem =
                format!("What the schema declares of the input is nested more than {DEPTH_MAX} deep");
            return Err(StencilError::new(problem, "Flatten the input, or declare its deep part as `true`"));
        }
        self.copy();
        let (mut index, mut written) = (0, 0);
        while !matches!(self.peek(), None | Some(b'}' | b']')) {
            if index > 0 {
                self.token();
            }
            let key = matches!(kind, Kind::Object).then(|| (self.token(), self.token()).0);
            let inner = match key {
                Some(key) => self.shapes.member(shape, &name_in(key))?,
                None => self.shapes.item(shape, index)?,
            };
            if self.shapes.is_declared(inner)? {
                self.cut.text += if written > 0 { "," } else { "" };
                match key {
                    Some(key) => self.cut.text.extend([key, ":"]),
                    // An item keeps its index, so those that were dropped before it leave a mark.
                    None => self.cut.text.extend(std::iter::repeat_n("null,", index - written)),
                }
                written = index + 1;
                self.value(inner, depth + 1)?;
            } else {
                self.cut.removed += 1;
                self.pass(false);
            }
            index += 1;
        }
        self.copy();
        Ok(())
    }

    /// Goes past one whole value.
    fn pass(&mut self, keeps: bool) {
        let mut open = 0_usize;
        loop {
            let token = self.token();
            match token {
                "{" | "[" => open += 1,
                "}" | "]" => open -= 1,
                _ => {}
            }
            if keeps {
                self.cut.text += token;
            }
            if open == 0 {
                return;
            }
        }
    }

    fn copy(&mut self) {
        let token = self.token();
        self.cut.text += token;
    }

    /// The first byte of the next token.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.rest.trim_ascii_start();
        self.cut.spaces += self.rest.len() - rest.len();
        self.rest = rest;
        rest.bytes().next()
    }

    fn token(&mut self) -> &'a str {
        let (first, bytes) = (self.peek(), self.rest.as_bytes());
        let length = match first {
            Some(b'"') => {
                let mut end = 1;
                while bytes[end] != b'"' {
                    end += if bytes[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            Some(b'{' | b'}' | b'[' | b']' | b':' | b',') => 1,
            _ => {
                bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count()
            }
        };
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest;
        token
    }
}

/// A key with half a surrogate pair stands for no text, and is matched as it is spelt.
fn name_in(key: &str) -> Cow<'_, str> {
    let spelt = &key[1..key.len() - 1];
    let unescaped = spelt.contains('\\').then(|| serde_json::from_str::<String>(key).ok()).flatten();
    unescaped.map_or(Cow::Borrowed(spelt), Cow::Owned)
}
