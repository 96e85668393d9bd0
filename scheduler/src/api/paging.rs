//! Pages of what is kept in the order of two names, such as a namespace and a name within it.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use prost::Message;
use tonic::Status;

use super::{request, resource_message::PAGE_BYTES};

pub(super) fn size(asked: i32) -> Result<usize, Status> {
    Ok(request::page_size(asked, 500, 5000)? as usize)
}

/// The token of the page that follows an item. Only its second name may hold a slash.
pub(super) fn token(first: &str, second: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{first}/{second}"))
}

/// The names that a page comes after, which for the first page are empty.
pub(super) fn after(token: &str) -> Result<(String, String), Status> {
    if token.is_empty() {
        return Ok(Default::default());
    }
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok();
    let text = bytes.and_then(|it| String::from_utf8(it).ok()).unwrap_or_default();
    let (first, second) = text.split_once('/').ok_or_else(request::bad_page_token)?;
    Ok((first.to_owned(), second.to_owned()))
}

/// As many items as fit into one response, and the token for the rest if there are more.
pub(super) fn page<T: Message>(
    items: impl Iterator<Item = T>,
    size: usize,
    token_after: impl Fn(&T) -> String,
) -> (Vec<T>, String) {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items {
        bytes += item.encoded_len();
        if page.len() == size || (bytes > PAGE_BYTES && !page.is_empty()) {
            let token = page.last().map(token_after).unwrap_or_default();
            return (page, token);
        }
        page.push(item);
    }
    (page, String::new())
}
