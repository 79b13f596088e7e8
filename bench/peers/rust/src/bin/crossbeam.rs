//! crossbeam-channel on OS threads. WORKERS is ignored.

use crossbeam_channel::{bounded, unbounded, Receiver, Sender};
use peers::*;
use std::{thread, time::Instant};

type Queue = (Sender<u64>, Receiver<u64>);

/// `pairs` producers and as many consumers move 0..n; returns the sum received.
fn transfer((tx, rx): &Queue, pairs: usize, n: u64) -> u64 {
    thread::scope(|scope| {
        let mut consumers = Vec::new();
        for k in 0..pairs as u64 {
            let share = move || (k..n).step_by(pairs);
            scope.spawn(move || share().for_each(|v| tx.send(v).unwrap()));
            consumers.push(scope.spawn(move || share().map(|_| rx.recv().unwrap()).sum::<u64>()));
        }
        consumers.into_iter().map(|c| c.join().unwrap()).sum()
    })
}

fn solo((tx, rx): &Queue, n: u64) -> u64 {
    (0..n).for_each(|v| tx.send(v).unwrap());
    (0..n).map(|_| rx.recv().unwrap()).sum()
}

/// P, where the name is "queuePxP".
fn parse_pairs(name: &str) -> Option<usize> {
    let (producers, consumers) = name.strip_prefix("queue")?.split_once('x')?;
    producers.parse().ok().filter(|&pairs| pairs > 0 && producers == consumers)
}

fn main() {
    let (name, n, _) = args();
    let start = Instant::now();
    let sum = match name.as_str() {
        "queuesolo" => solo(&unbounded(), n),
        "queuebounded" => transfer(&bounded(1024), 2, n),
        other => match parse_pairs(other) {
            Some(pairs) => transfer(&unbounded(), pairs, n),
            None => std::process::exit(3),
        },
    };
    check(sum, sum_below(n));
    report(&name, ns_per(start, n), "ns/msg")
}
