{-# LANGUAGE BangPatterns #-}

-- | The queue workloads on Haskell threads, for any blocking queue.
module QueueBench (Queue (..), queueMain) where

import Control.Concurrent
import Control.Monad
import Data.List (stripPrefix)
import GHC.Clock (getMonotonicTimeNSec)
import System.Environment (getArgs)
import System.Exit
import System.IO
import Text.Printf (printf)
import Text.Read (readMaybe)

data Queue = Queue {put :: Int -> IO (), get :: IO Int}

-- | Takes constructors for an unbounded queue and, if there is one, a bounded one.
queueMain :: IO Queue -> Maybe (Int -> IO Queue) -> IO ()
queueMain unbounded bounded = do
  (name, n, workers) <- parseArgs
  setNumCapabilities workers
  start <- getMonotonicTimeNSec
  total <- case (name, bounded) of
    _ | Just pairs <- parsePairs name -> unbounded >>= transfer pairs n
    ("queuesolo", _) -> unbounded >>= \q -> produce q 0 1 n >> consume q 0 1 n
    ("queuebounded", Just new) -> new 1024 >>= transfer 2 n
    _ -> exitWith (ExitFailure 3)
  end <- getMonotonicTimeNSec
  when (total /= n * (n - 1) `div` 2) $ die "wrong checksum"
  printf "%s %.1f ns/msg\n" name (fromIntegral (end - start) / fromIntegral n :: Double)
{-# INLINE queueMain #-}

parseArgs :: IO (String, Int, Int)
parseArgs = do
  args <- getArgs
  case (args, map readMaybe (drop 1 args)) of
    (name : _, [Just n, Just workers]) | n > 0 && workers > 0 -> pure (name, n, workers)
    _ -> hPutStrLn stderr "usage: PROGRAM WORKLOAD N WORKERS" >> exitWith (ExitFailure 2)

-- | P, where the name is "queuePxP".
parsePairs :: String -> Maybe Int
parsePairs name = do
  (producers, 'x' : consumers) <- break (== 'x') <$> stripPrefix "queue" name
  pairs <- readMaybe producers
  pairs <$ guard (pairs > 0 && producers == consumers)

transfer :: Int -> Int -> Queue -> IO Int
transfer pairs n q = do
  sums <- forM [0 .. pairs - 1] $ \k -> do
    result <- newEmptyMVar
    _ <- forkIO (produce q k pairs n)
    _ <- forkIO (consume q k pairs n >>= putMVar result)
    pure result
  total <- sum <$> mapM takeMVar sums
  pure $! total
{-# INLINE transfer #-}

produce :: Queue -> Int -> Int -> Int -> IO ()
produce q first step n = go first
  where
    go !v = when (v < n) $ put q v >> go (v + step)
{-# INLINE produce #-}

consume :: Queue -> Int -> Int -> Int -> IO Int
consume q first step n = go first 0
  where
    go !v !total
      | v < n = get q >>= \item -> go (v + step) (total + item)
      | otherwise = pure total
{-# INLINE consume #-}
