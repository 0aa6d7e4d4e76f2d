// What the page is drawn from. These files are joined into one script, so they share one scope.
// A saved result may be older than the page, which therefore does without what is optional.

/** @typedef {string | number | boolean | null | undefined} Cell */
/** @typedef {Record<string, any>} Row A result's row, whose fields end in their unit. */

/**
 * @typedef {object} PageData
 * @property {string} fabricast The product's version.
 * @property {Record<string, ?string>} units The unit of each field, by its name.
 * @property {Result | Sweep} document
 * @property {Timeline | null} timeline
 */

/**
 * @typedef {object} Result
 * @property {string} name
 * @property {Record<string, any>} [scenario] Left out when it is long.
 * @property {string} [setting]
 * @property {number} time_us
 * @property {Row[]} rows
 * @property {number} row_count More than the length of `rows` when those are a sample.
 * @property {string} [bottleneck]
 * @property {Usage[]} [link_classes]
 * @property {Usage[]} [memories]
 * @property {Usage[]} [links]
 * @property {MapView[]} [map]
 * @property {System} [system]
 * @property {{source: string, metric: string, median_error_percent?: number, fitted?: boolean}}
 *   [measured]
 * @property {{name: string, time_us: number, alone_us: ?number, slowdown: ?number,
 *   fct?: FlowCompletion}[]} [workloads]
 * @property {FlowCompletion} [fct]
 * @property {PacketCounts} [packets]
 * @property {PathPart[]} [critical_path]
 * @property {Upgrade[]} [upgrades]
 * @property {LatencyProfile[]} [latencies]
 * @property {Row[]} [expectations]
 * @property {string[]} [unmeasured] The mechanisms that have no measurement behind them.
 * @property {string[]} [notes]
 */

/**
 * @typedef {Partial<Record<"nodes" | "gpus" | "gpus_used" | "switches" | "cables" | "cost_usd" |
 *   "power_W" | "network_cost_usd" | "network_power_W" | "ownership_usd", number>> &
 *   {bill?: BillLine[], bill_notes?: string[], ownership?: Row}} System
 */
/**
 * @typedef {object} BillLine
 * @property {string} item
 * @property {string} role
 * @property {number} count
 * @property {number} cost_each_usd
 * @property {number} power_each_W
 */

/**
 * @typedef {object} SlowdownSpread
 * @property {number} flows
 * @property {number} largest_bytes
 * @property {number} slowdown_mean
 * @property {number} slowdown_p50
 * @property {number} slowdown_p99
 */
/** @typedef {SlowdownSpread & {by_size: Record<string, SlowdownSpread>}} FlowCompletion */

/**
 * @typedef {object} Usage
 * @property {string} name
 * @property {string} technology
 * @property {number} bytes
 * @property {number} utilization
 * @property {number} [queue_max_bytes] Only a run with packets has these two.
 * @property {number} [paused_us]
 */
/**
 * @typedef {Record<"sent" | "marked" | "trimmed" | "dropped" | "retransmitted" | "pauses", number>}
 *   PacketCounts
 */
/** @typedef {{part: string, link_class: ?string, technology: ?string, time_us: number}} PathPart */
/**
 * @typedef {object} Upgrade
 * @property {string} link_class
 * @property {string} technology
 * @property {string} change
 * @property {number} time_us
 * @property {number} gain_percent
 */

/**
 * @typedef {object} LatencyProfile
 * @property {?string} workload Its name, where there are several.
 * @property {number} deadline_us
 * @property {{name: string, mean_us: number, max_us: number}[]} stages
 * @property {number} bin_us
 * @property {number[]} histogram Events in each bin, from a latency of zero.
 * @property {{percent: number, latency_us: number}[]} quantiles
 */

/**
 * One drawing. A vertex is a name and the number of devices or nodes that it stands for, and
 * vertices are numbered through the rows.
 * @typedef {object} MapView
 * @property {"network" | "node"} of
 * @property {string} [name] Of a kind of node.
 * @property {number} [nodes] How many of them are laid over each other.
 * @property {"tiers" | "ring" | "grid"} layout
 * @property {{kind: string, vertices: [name: string, members: number][]}[]} rows
 * @property {MapEdge[]} edges
 * @property {{link: string, edge: number}} [busiest] A direction of a link, and its place in `edges`.
 */
/**
 * `to` is -1 for the links to a switch's hosts, and equals `from` for those within a vertex.
 * `peak` is the utilization of the busiest direction, and `mean` that of all directions.
 * @typedef {[from: number, to: number, cables: number, peak: number, mean: number]} MapEdge
 */

/**
 * @typedef {object} Timeline
 * @property {number} end_ns
 * @property {number} bin_ns The time that each of a counter's means covers.
 * @property {number} track_count Of which `tracks` are the first few of each kind.
 * @property {{name: string, spans: TimelineSpan[]}[]} tracks
 * @property {{name: string, unit?: string, members: number, means: number[]}[]} counters The load
 *   of links in %, and with packets their queues, pauses, marks and losses.
 */
/** @typedef {[start_ns: number, end_ns: number, name: string, slices: number]} TimelineSpan */

/**
 * @typedef {object} Sweep
 * @property {string} name
 * @property {{metric?: string, per?: ?string, where?: Row, goal?: string, text?: string}} [rank_by]
 * @property {?{within: number, by: string}} [choose]
 * @property {?Ranked} [chosen]
 * @property {{points: number, pruned: Record<string, number>}} [search] Only a search has it.
 * @property {string} [answer]
 * @property {string[]} [warnings]
 * @property {string[]} [failures] Those of no single point.
 * @property {SweepPoint[]} points
 * @property {SweepPoint[]} [packet_points] The best points, run again with packets.
 * @property {(SweepPoint & {reason: string})[]} [skipped]
 * @property {Ranked[]} [ranking] The best first.
 */
/**
 * @typedef {object} SweepPoint
 * @property {?string} design
 * @property {Row} [parameters]
 * @property {Row} [tuned]
 * @property {boolean} [ruled_out] It misses an expectation, and that is no failure.
 * @property {"ok" | "failed" | "error"|"skipped"} status
 * @property {?string} [error]
 * @property {?number} [value]
 * @property {Result} [result]
 */
/**
 * @typedef {object} Ranked
 * @property {?string} design
 * @property {Row} [parameters] Without the seed.
 * @property {Row} [tuned]
 * @property {number} [rank]
 * @property {?number} [by] Its figure of what the choice is made by.
 * @property {boolean} [within] Whether it could be chosen.
 * @property {number} value The mean over the seeds.
 * @property {number} [min]
 * @property {number} [max]
 * @property {number} [seeds]
 * @property {?number} [uncertainty]
 * @property {?number} [cost_usd]
 * @property {boolean} [pareto]
 * @property {boolean} [fits] False if its model does not fit in memory.
 * @property {string} [bottleneck] Of the first seed, and of the ranked row if there is one.
 * @property {number} [dropped] Events, as a mean over the seeds.
 * @property {number} [late]
 * @property {?{rank: number, value: number, min: number, max: number, bottleneck: string}}
 *   [with_packets]
 */
