//! Secrets' values as files for OpenSSH.

/// `text` with Unix line ends, after its last line too. OpenSSH refuses a key with any others,
/// and says only "error in libcrypto".
pub fn file_text(text: &str) -> String {
    text.trim().lines().flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_gets_unix_line_ends_however_it_was_saved() {
        for saved in ["BEGIN\nkey\nEND", "BEGIN\r\nkey\r\nEND\r\n", "\nBEGIN\nkey\nEND\n\n"] {
            assert_eq!(super::file_text(saved), "BEGIN\nkey\nEND\n");
        }
    }
}
