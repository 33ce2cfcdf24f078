//! Each end of a new connection proves that it knows the secret, by an HMAC-SHA-256 over a challenge from both.
//!
//! The caller proves it first, so that a stranger who calls gets nothing against which to try guesses.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const GREETING: &[u8; 8] = b"tidelog\n";
const BYTES: usize = 32;
/// The greeting, the numbers of both processes, the purpose of the connection, and the caller's challenge.
const OPENING: usize = GREETING.len() + 2 + 2 + 1 + BYTES;

#[derive(Clone, Copy)]
pub struct Caller {
    pub from: usize,
    pub to: usize,
    pub is_data: bool,
}

pub enum Refusal {
    /// The other end has hung up, is silent, or speaks something else.
    NoPeer,
    WrongSecret,
}

impl From<io::Error> for Refusal {
    fn from(_: io::Error) -> Refusal {
        Refusal::NoPeer
    }
}

fn challenge() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

fn read<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// The role keeps one end's proof from being sent back as the other's.
fn proof(secret: &[u8], role: &str, opening: &[u8], challenge: &[u8]) -> Hmac<Sha256> {
    let keyed = Hmac::<Sha256>::new_from_slice(secret).expect("a key may have any length");
    keyed.chain_update(role).chain_update(opening).chain_update(challenge)
}

pub fn call(mut stream: TcpStream, caller: Caller, secret: &[u8]) -> Result<TcpStream, Refusal> {
    let [from, to] = [caller.from, caller.to].map(|process| (process as u16).to_be_bytes());
    let opening = [&GREETING[..], &from, &to, &[caller.is_data.into()], &challenge()?].concat();
    stream.write_all(&opening)?;
    let (greeting, theirs) = (read(&mut stream)?, read::<BYTES>(&mut stream)?);
    // A call to a port on which nothing listens yet can reach itself.
    if greeting != *GREETING || stream.local_addr()? == stream.peer_addr()? {
        return Err(Refusal::NoPeer);
    }
    stream.write_all(&proof(secret, "call", &opening, &theirs).finalize().into_bytes())?;
    let answer = read::<BYTES>(&mut stream)?;
    proof(secret, "answer", &opening, &theirs).verify_slice(&answer).map_err(|_| Refusal::WrongSecret)?;
    Ok(stream)
}

pub fn answer(mut stream: TcpStream, secret: &[u8]) -> Result<(Caller, TcpStream), Refusal> {
    let opening = read::<OPENING>(&mut stream)?;
    let Some(rest) = opening.strip_prefix(GREETING) else { return Err(Refusal::NoPeer) };
    let own = challenge()?;
    stream.write_all(&[&GREETING[..], &own].concat())?;
    if proof(secret, "call", &opening, &own).verify_slice(&read::<BYTES>(&mut stream)?).is_err() {
        stream.write_all(&[0; BYTES])?;
        return Err(Refusal::WrongSecret);
    }
    stream.write_all(&proof(secret, "answer", &opening, &own).finalize().into_bytes())?;
    let process = |at: usize| u16::from_be_bytes([rest[at], rest[at + 1]]).into();
    Ok((Caller { from: process(0), to: process(2), is_data: rest[4] == 1 }, stream))
}
