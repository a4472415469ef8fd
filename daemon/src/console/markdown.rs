//! A model's Markdown as HTML that can run nothing and fetch nothing.

use std::fmt;

use askama::filters::{Html, HtmlSafe, escape};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

pub(super) struct Markdown<'a>(pub &'a str);

impl HtmlSafe for Markdown<'_> {}

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        // The parser takes quadratic time over lines that end in CR alone.
        let text = self.0.replace("\r\n", "\n").replace('\r', "\n");
        pulldown_cmark::html::write_html_fmt(out, Parser::new_ext(&text, options).map(harmless))
    }
}

fn harmless(event: Event) -> Event {
    match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => link("", ""),
        Event::Start(Tag::Link { dest_url, .. }) => link(&dest_url, ""),
        Event::Start(Tag::Image { dest_url, .. }) => link(&dest_url, "Image: "),
        Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml("</a>".into()),
        // The page has its own headings, and these must not pass for them.
        Event::Start(Tag::Heading { .. }) => {
            let (id, classes, attrs) = Default::default();
            Event::Start(Tag::Heading { level: HeadingLevel::H4, id, classes, attrs })
        }
        Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H4)),
        // An alignment would be an inline style, which the page's policy refuses.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        event => event,
    }
}

/// Only an address on the web leads anywhere, and it opens apart from the console.
fn link(address: &str, label: &str) -> Event<'static> {
    let Ok(escaped) = escape(address, Html);
    let tag = match address.starts_with("https://") || address.starts_with("http://") {
        true => format!(
            r#"<a href="{escaped}" title="{escaped}" target="_blank" rel="noopener noreferrer">{label}"#
        ),
        false => format!("<a>{label}"),
    };
    Event::InlineHtml(tag.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(text: &str) -> String {
        Markdown(text).to_string().trim().to_owned()
    }

    #[test]
    fn markup_stays_text_and_only_web_addresses_are_links() {
        for (text, expected) in [
            ("a <b onclick=x>", "<p>a &lt;b onclick=x&gt;</p>"),
            ("<script>x</script>", "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>"),
            (
                "[a](javascript:x) [b](runs/new) <c@d.example>",
                "<p><a>a</a> <a>b</a> <a>c@d.example</a></p>",
            ),
            ("```x\" class=\"y\nz\n```", "<pre><code>z\n</code></pre>"),
            ("```\ra\r\nb\r```\rc", "<pre><code>a\nb\n</code></pre>\n<p>c</p>"),
            ("# Approve", "<h4>Approve</h4>"),
        ] {
            assert_eq!(rendered(text), expected);
        }
        let image = rendered("![a](https://b.example/\"c)");
        assert!(image.starts_with(r#"<p><a href="https://b.example/&#34;c" "#), "{image}");
        assert!(image.ends_with(">Image: a</a></p>"), "{image}");
    }
}
