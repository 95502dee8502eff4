export interface Limits {
  /** Bytes in one request. */
  readonly requestBytes: number
  /** Nesting of JSON in a request. */
  readonly jsonDepth: number
  /** Characters in an id or a tenant. */
  readonly idLength: number
  readonly partsPerMessage: number
  /** Bytes in one task's log. The event that ends the task is exempt. */
  readonly logBytes: number
  /** How long one attempt at a turn may run. */
  readonly turnMillis: number
  /** How often a turn is started, counting restarts after a crash. */
  readonly attempts: number
  /** Turns that run on one node at once. */
  readonly runningTurns: number
  /** Tasks that wait for a worker, in the whole store. */
  readonly waitingTasks: number
  /** The share of `waitingTasks` that one owner may take, from 0 to 1. */
  readonly waitingSharePerOwner: number
  /** Requests a second from one caller, on one node. */
  readonly requestsPerSecond: number
  /** Different wrong credentials a second from one address, on one node. */
  readonly failedSignInsPerSecond: number
  /** Open streams of one caller, on one node. */
  readonly streamsPerCaller: number
  readonly pushConfigsPerTask: number
  /** Requests in flight on one WebSocket or gRPC connection. */
  readonly requestsPerConnection: number
  /** How long a request's body may take to arrive. */
  readonly bodyMillis: number
}

export const defaultLimits: Limits = {
  requestBytes: 16 * 2 ** 20,
  jsonDepth: 64,
  idLength: 255,
  partsPerMessage: 10_000,
  logBytes: 256 * 2 ** 20,
  turnMillis: 3_600_000,
  attempts: 5,
  runningTurns: 10_000,
  waitingTasks: 100_000,
  waitingSharePerOwner: 0.5,
  requestsPerSecond: 100_000,
  failedSignInsPerSecond: 10,
  streamsPerCaller: 20_000,
  pushConfigsPerTask: 16,
  requestsPerConnection: 1_000,
  bodyMillis: 30_000
}
