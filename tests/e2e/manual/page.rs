//! The pages of the manual, as Markdown reads them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use windlass_tests::{files_under, repository};

pub struct Block {
    /// Empty for an indented block.
    pub language: String,
    pub text: String,
    /// `FILE:LINE`, for a failure's message.
    pub place: String,
}

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub name: String,
    pub blocks: Vec<Block>,
    /// Code within running text.
    pub spans: Vec<String>,
    /// The targets of links and images.
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

impl Page {
    /// The README, and all of `docs/`.
    pub fn all() -> Vec<Self> {
        let mut files = files_under(&repository().join("docs"));
        files.retain(|file| file.extension().is_some_and(|it| it == "md"));
        files.push(repository().join("README.md"));
        files.iter().map(Self::read).collect()
    }

    pub fn read(file: impl AsRef<Path>) -> Self {
        let file = repository().join(file);
        let name = file.strip_prefix(repository()).unwrap().display().to_string();
        let source = fs::read_to_string(&file).unwrap();
        let mut page = Self { name, ..Self::default() };
        let mut text = String::new();
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    let language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    let line = source[..range.start].matches('\n').count() + 1;
                    let place = format!("{}:{line}", page.name);
                    page.blocks.push(Block { language, text: String::new(), place });
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text.clone_from(&text);
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.to_string());
                }
                Event::Text(more) => text += &more,
                _ => {}
            }
        }
        page
    }

    pub fn path(&self) -> PathBuf {
        repository().join(&self.name)
    }

    pub fn blocks_in<'a>(&'a self, language: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.language == language)
    }
}
