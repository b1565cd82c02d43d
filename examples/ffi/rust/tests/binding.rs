use std::path::Path;
use std::thread;

use idtally::{Counter, Result, Snowflake, Sqids, Store};

#[test]
fn generated_ids_have_their_form_and_rise() -> Result<()> {
    assert_eq!(&idtally::uuid4()?[14..15], "4");
    assert_eq!(&idtally::uuid7()?[14..15], "7");
    assert!(idtally::typeid("post")?.starts_with("post_0"));
    let check = |length: usize, make: fn() -> Result<String>| {
        let ids: Vec<String> = (0..1000).map(|_| make().unwrap()).collect();
        assert!(ids.windows(2).all(|pair| pair[0] < pair[1]));
        assert!(ids.iter().all(|id| id.len() == length && id.bytes().all(|byte| byte.is_ascii_graphic())));
    };
    check(36, idtally::uuid7);
    check(26, idtally::ulid);
    check(26, || idtally::typeid(""));
    check(90, || idtally::typeid(&"a".repeat(63)));
    Ok(())
}

#[test]
fn numbers_stay_exact() -> Result<()> {
    let snowflake = Snowflake::open(1005, None)?;
    let (first, second) = (snowflake.next_id()?, snowflake.next_id()?);
    assert!(1 << 53 < first && first < second && (second >> 12) & 1023 == 1005);
    let sqids = Sqids::open(None, 0)?;
    assert_eq!(sqids.encode(u64::MAX)?, "eIkvoXH40Lmd");
    assert_eq!(sqids.decode("eIkvoXH40Lmd")?, u64::MAX);
    assert_eq!(Sqids::open(Some("abc"), 255)?.encode(1)?.len(), 255);
    Ok(())
}

#[test]
fn failures_are_errors() -> Result<()> {
    let failure = Snowflake::open(1024, None).unwrap_err();
    assert!(failure.status == -4 && failure.to_string().contains("1024"));
    assert!(idtally::typeid(&"a".repeat(200)).unwrap_err().message.contains("prefix"));
    assert_eq!(idtally::typeid("a\0b").unwrap_err().status, -1);
    assert_eq!(Sqids::open(None, 0)?.decode("86Rf07").unwrap_err().status, -2);
    Ok(())
}

#[test]
fn views_reach_sqlite() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(idtally::ulid()?);
    std::fs::create_dir(&folder).unwrap();
    let store = Store::sqlite(&folder.join("views.db"))?;
    let counter = Counter::open(Some(&folder.join("views.counter")))?;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..1000).for_each(|_| counter.add(u64::MAX, 1).unwrap()));
        }
    });
    counter.flush(&store)?;
    counter.close()?;

    let other = Counter::open(None)?;
    other.add(u64::MAX, -1)?;
    assert_eq!(other.total(&store, u64::MAX)?, 7999);
    assert_eq!(other.close().unwrap_err().status, -18);
    std::fs::remove_dir_all(folder).unwrap();
    Ok(())
}
