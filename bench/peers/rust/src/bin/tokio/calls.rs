//! Workloads that start a task, and join, abort or race it.

use peers::*;
use std::future::pending;
use std::time::Instant;
use tokio::{select, spawn, sync::mpsc};

pub async fn join(n: u64) -> f64 {
    let start = Instant::now();
    let mut sum = 0;
    for _ in 0..n {
        sum += spawn(async { 1 }).await.unwrap();
    }
    check(sum, n);
    ns_per(start, n)
}

pub async fn cancel(n: u64) -> f64 {
    let start = Instant::now();
    let mut canceled = 0;
    for _ in 0..n {
        let task = spawn(pending::<()>());
        task.abort();
        canceled += task.await.is_err() as u64;
    }
    check(canceled, n);
    ns_per(start, n)
}

pub async fn whole_call(n: u64) -> f64 {
    let start = Instant::now();
    let (_stopper, mut stop) = mpsc::channel::<u64>(1);
    let mut sum = 0;
    for _ in 0..n {
        let mut task = spawn(async { 1 });
        select! {
            result = &mut task => sum += result.unwrap(),
            _ = stop.recv() => task.abort(),
        }
    }
    check(sum, n);
    ns_per(start, n)
}

pub async fn race(n: u64) -> f64 {
    let start = Instant::now();
    let mut sum = 0;
    for _ in 0..n {
        let (mut stuck, mut quick) = (spawn(pending::<u64>()), spawn(async { 1 }));
        let (result, loser) = select! {
            result = &mut stuck => (result, quick),
            result = &mut quick => (result, stuck),
        };
        loser.abort();
        let _ = loser.await;
        sum += result.unwrap();
    }
    check(sum, n);
    ns_per(start, n)
}
