//! The Rust coprocess of bindings.cpp.

use std::hint::black_box;

fn repeat(count: u64, length: usize, routine: impl Fn(u64) -> idtally::Result<String>) {
    for i in 0..count {
        assert_eq!(black_box(routine(i).unwrap()).len(), length);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sqids = idtally::Sqids::open(None, 0)?;
    println!("uuid7 uuid7@uuid ulid sqids typeid");
    for line in std::io::stdin().lines() {
        let line = line?;
        let (name, count) = line.split_once(' ').ok_or("no count")?;
        let count = count.parse()?;
        match name {
            "uuid7" => repeat(count, 36, |_| idtally::uuid7()),
            // The crate's fastest way to a String, which goes around std::fmt.
            "uuid7@uuid" => repeat(count, 36, |_| {
                Ok(uuid::Uuid::now_v7().hyphenated().encode_lower(&mut [0; 36]).to_owned())
            }),
            "ulid" => repeat(count, 26, |_| idtally::ulid()),
            "sqids" => repeat(count, 5, |i| sqids.encode(1_000_000 + i % 1_000_000)),
            "typeid" => repeat(count, 31, |_| idtally::typeid("post")),
            _ => return Err(name.into()),
        }
        println!("done");
    }
    Ok(())
}
