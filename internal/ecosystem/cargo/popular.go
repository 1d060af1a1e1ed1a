package cargo

const popular = `
actix-web anyhow async-std async-trait axum base16 base32 base58 base64 bincode bitflags byteorder bytes cfg-if chrono clap
colored criterion crossbeam crossterm diesel env_logger fast_log flate2 futures hashbrown http hyper indexmap indicatif itertools
lazy_static libc log memchr num-traits once_cell openssl parking_lot proc-macro2 proptest prost quote rand rand_core ratatui rayon
regex reqwest ring rusqlite rust_decimal rustls semver serde serde_derive serde_json serde_yaml sha1 sha2 sha3 smallvec sqlx syn
tempfile thiserror time tokio tokio-util toml tonic tracing tracing-subscriber url uuid walkdir wasm-bindgen winapi windows-sys
`
