//! Summaries, region trees and differences of traces.
