//! A part of the mixed workloads.

use peers::*;
use std::{hint::black_box, sync::Arc, time::Duration, time::Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, Barrier};
use tokio::{spawn, task::spawn_blocking};

/// Computes for about that long. A round takes about 1.4 ns.
#[inline(never)]
fn work(seed: u64, nanoseconds: u64) -> u64 {
    black_box(xorshift(seed, nanoseconds * 5 / 7))
}

/// A rendezvous is flume's channel, and a buffer is async-channel's.
#[derive(Clone)]
enum Chan {
    Meeting(flume::Sender<u64>, flume::Receiver<u64>),
    Buffer(async_channel::Sender<u64>, async_channel::Receiver<u64>),
}

impl Chan {
    fn new(capacity: u64) -> Chan {
        if capacity == 0 {
            let (tx, rx) = flume::bounded(0);
            return Chan::Meeting(tx, rx);
        }
        let (tx, rx) = async_channel::bounded(capacity as usize);
        Chan::Buffer(tx, rx)
    }
    async fn put(&self, v: u64) {
        match self {
            Chan::Meeting(tx, _) => tx.send_async(v).await.unwrap(),
            Chan::Buffer(tx, _) => tx.send(v).await.unwrap(),
        }
    }
    async fn get(&self) -> u64 {
        match self {
            Chan::Meeting(_, rx) => rx.recv_async().await.unwrap(),
            Chan::Buffer(_, rx) => rx.recv().await.unwrap(),
        }
    }
}

async fn source(out: Chan, n: u64, cost: u64) {
    for v in 1..=n {
        out.put(work(v, cost)).await;
    }
}

async fn stage(input: Chan, out: Chan, cost: u64) {
    loop {
        out.put(work(input.get().await, cost)).await;
    }
}

async fn drain(c: &Chan, n: u64, cost: u64) -> u64 {
    let mut all = 0;
    for _ in 0..n {
        all ^= work(c.get().await, cost);
    }
    all
}

/// Returns the XOR of the tasks' results.
async fn run_all<F: std::future::Future<Output = u64> + Send + 'static>(count: u64, task: impl Fn(u64) -> F) -> u64 {
    let mut all = 0;
    for handle in (0..count).map(|k| spawn(task(k))).collect::<Vec<_>>() {
        all ^= handle.await.unwrap();
    }
    all
}

type Request = (u64, oneshot::Sender<u64>);

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Returns the 99th percentile of the load's latencies.
async fn server(n: u64, rate: u64) -> f64 {
    let (listener, port) = listen().await;
    let (requests, queue) = async_channel::bounded::<Request>(64);
    for queue in vec![queue; 4] {
        spawn(async move {
            while let Ok((v, reply)) = queue.recv().await {
                reply.send(work(v, 5000)).unwrap();
            }
        });
    }
    spawn(async move {
        loop {
            let (mut c, requests) = (listener.accept().await.unwrap().0, requests.clone());
            c.set_nodelay(true).unwrap();
            spawn(async move {
                while let Ok(v) = c.read_u64_le().await {
                    let (tx, rx) = oneshot::channel();
                    requests.send((v, tx)).await.unwrap();
                    c.write_u64_le(rx.await.unwrap()).await.unwrap();
                }
            });
        }
    });
    let mut load = std::process::Command::new(std::env::var("BENCH_BIN").unwrap() + "/load-client");
    load.args([port as u64, n, rate].map(|v| v.to_string()));
    let output = spawn_blocking(move || load.output().unwrap()).await.unwrap();
    assert!(output.status.success());
    String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
}

async fn pair(n: u64, cost: u64, capacity: u64) {
    let link = Chan::new(capacity);
    spawn(source(link.clone(), n, cost));
    check(drain(&link, n, cost).await, work(work(xor_up_to(n), cost), cost));
}

async fn pipeline(n: u64, cost: u64, capacity: u64) {
    let (mut link, mut want) = (Chan::new(capacity), xor_up_to(n));
    spawn(source(link.clone(), n, 0));
    for _ in 0..4 {
        let next = Chan::new(capacity);
        spawn(stage(link, next.clone(), cost));
        (link, want) = (next, work(want, cost));
    }
    check(drain(&link, n, 0).await, want);
}

async fn pool(n: u64, cost: u64, capacity: u64) {
    let (jobs, results) = (Chan::new(capacity), Chan::new(capacity));
    spawn(source(jobs.clone(), n, 0));
    for _ in 0..8 {
        spawn(stage(jobs.clone(), results.clone(), cost));
    }
    check(drain(&results, n, 0).await, work(xor_up_to(n), cost));
}

async fn overlap(n: u64, job_us: u64, alone_us: u64) {
    let (jobs, results, mut all) = (Chan::new(1), Chan::new(1), 0);
    spawn(stage(jobs.clone(), results.clone(), job_us * 1000));
    for v in 1..=n {
        work(v, alone_us * 1000);
        jobs.put(v).await;
        work(v, job_us * 1000);
        all ^= results.get().await;
    }
    check(all, work(xor_up_to(n), job_us * 1000));
}

async fn forkjoin(n: u64, leaves: u64, leaf_us: u64, alone_us: u64) {
    let mut all = 0;
    for round in 0..n {
        work(round, alone_us * 1000);
        all ^= run_all(leaves, |k| async move { work(round * leaves + k + 1, leaf_us * 1000) }).await;
    }
    check(all, work(xor_up_to(n * leaves), leaf_us * 1000));
}

async fn barrier(n: u64, parties: u64, work_us: u64) {
    let fence = Arc::new(Barrier::new(parties as usize));
    let party = |fence: Arc<Barrier>| async move {
        for i in 0..n {
            work(i, work_us * 1000);
            fence.wait().await;
        }
        0
    };
    run_all(parties, |_| party(fence.clone())).await;
}

async fn shards(n: u64, actors: u64, actor_cost: u64, client_cost: u64) {
    let shard = |_| {
        let (tx, mut rx) = mpsc::channel::<Request>(64);
        spawn(async move {
            while let Some((v, reply)) = rx.recv().await {
                reply.send(work(v, actor_cost)).unwrap();
            }
        });
        tx
    };
    let boxes: Vec<_> = (0..actors).map(shard).collect();
    let client = |k: u64, boxes: Vec<mpsc::Sender<Request>>| async move {
        let (mut random, mut all) = (k, 0);
        for v in (k + 1..=n).step_by(64) {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (tx, rx) = oneshot::channel();
            boxes[((random >> 33) % actors) as usize].send((v, tx)).await.unwrap();
            all ^= work(rx.await.unwrap(), client_cost);
        }
        all
    };
    check(run_all(64, |k| client(k, boxes.clone())).await, work(work(xor_up_to(n), actor_cost), client_cost));
}

async fn blocking(n: u64, callers: u64, sleep_us: u64) {
    let call = move || match sleep_us {
        0 => assert!(unsafe { libc::getppid() } >= 0),
        _ => std::thread::sleep(Duration::from_micros(sleep_us)),
    };
    run_all(callers, |_| async move {
        for _ in 0..n {
            spawn_blocking(call).await.unwrap();
        }
        0
    })
    .await;
}

async fn tcprr(n: u64, clients: u64) {
    let (listener, port) = listen().await;
    spawn(async move {
        loop {
            let mut c = listener.accept().await.unwrap().0;
            c.set_nodelay(true).unwrap();
            spawn(async move {
                let mut bytes = [0; 64];
                while let Ok(got @ 1..) = c.read(&mut bytes).await {
                    c.write_all(&bytes[..got]).await.unwrap();
                }
            });
        }
    });
    run_all(clients, |_| async move {
        let mut c = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        c.set_nodelay(true).unwrap();
        for i in 0..n {
            c.write_u64_le(i).await.unwrap();
            check(c.read_u64_le().await.unwrap(), i);
        }
        0
    })
    .await;
}

/// Runs the workload FAMILY-A-B-C, and returns its figure and unit; or None if there is no such workload.
pub async fn run(name: &str, n: u64) -> Option<(f64, &'static str)> {
    let mut words = name.split('-');
    let family = words.next()?;
    let parameters: Vec<u64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let start = Instant::now();
    match (family, &parameters[..]) {
        ("pair", &[cost, capacity]) => pair(n, cost, capacity).await,
        ("pipeline", &[cost, capacity]) => pipeline(n, cost, capacity).await,
        ("pool", &[cost, capacity]) => pool(n, cost, capacity).await,
        ("overlap", &[job_us, alone_us]) => overlap(n, job_us, alone_us).await,
        ("forkjoin", &[leaves, leaf_us, alone_us]) => forkjoin(n, leaves, leaf_us, alone_us).await,
        ("barrier", &[parties, work_us]) => barrier(n, parties, work_us).await,
        ("shards", &[actors, actor_cost, client_cost]) => shards(n, actors, actor_cost, client_cost).await,
        ("blocking", &[callers, sleep_us]) => blocking(n, callers, sleep_us).await,
        ("tcprr", &[clients]) => tcprr(n, clients).await,
        ("server", &[0]) => _ = server(n, 0).await,
        ("server", &[rate]) => return Some((server(n, rate).await, "p99-ns")),
        _ => return None,
    }
    let threads = if matches!(family, "blocking" | "tcprr") { parameters[0] } else { 1 };
    Some((ns_per(start, n * threads), "ns"))
}
