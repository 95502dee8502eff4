/** Commands on their way to the log, by task. A task is kept open from its first command until it has none left. */
import * as Latch from "effect/Latch"
import * as MutableList from "effect/MutableList"
import * as Result from "effect/Result"
import type { Command } from "../../domain/task/commands.ts"
import { ChurnMap } from "../../support/churn-map.ts"
import { WaitGroup } from "../../support/wait-group.ts"
import type { OpenTask } from "./open-task.ts"
import type { OpenTasks } from "./open-tasks.ts"
import {
  type CommandError,
  type LogLimits,
  type Proposal,
  propose,
  type Stamp,
  type Submission
} from "./proposal.ts"

/** One task's commands. Those of its proposal are out of the queue until they are settled or taken back. */
export class Queue {
  readonly task: OpenTask
  #waiting: Array<Submission> = []
  #proposal: Proposal | undefined

  constructor(task: OpenTask) {
    this.task = task
  }

  get isEmpty(): boolean {
    return this.#waiting.length === 0
  }

  /** The commit that is under way. */
  get proposal(): Proposal | undefined {
    return this.#proposal
  }

  add(submission: Submission): void {
    this.#waiting.push(submission)
  }

  get next(): Submission | undefined {
    return this.#waiting[0]
  }

  /** Decides commands from the front, or `command` alone in place of the next. */
  propose(stamp: Stamp, limits: LogLimits, command?: Command): Proposal {
    const submissions = command
      ? this.#waiting.slice(0, 1).map((next) => ({ ...next, command }))
      : this.#waiting
    this.#proposal = propose(this.task, submissions, stamp, limits)
    this.#waiting.splice(0, this.#proposal.decided.length)
    return this.#proposal
  }

  /** The proposal is durable. */
  settle(): void {
    const decided = this.#proposal?.decided ?? []
    this.#proposal = undefined
    for (const { submission, result } of decided) submission.settle(result)
  }

  /** The proposal was not stored, so its commands go back to the front. */
  retract(): void {
    const decided = this.#proposal?.decided ?? []
    this.#proposal = undefined
    this.#waiting = decided.map(({ submission }) => submission).concat(this.#waiting)
  }

  /** Fails the waiting commands that `which` picks. */
  refuse(error: CommandError, which: (submission: Submission) => boolean): void {
    const refused = this.#waiting.filter(which)
    this.#waiting = this.#waiting.filter((submission) => !which(submission))
    for (const submission of refused) submission.settle(Result.fail(error))
  }
}

export class Queues {
  readonly #tasks: OpenTasks
  /** Every task with commands queued or a commit under way. */
  readonly #queues = new ChurnMap<OpenTask, Queue>()
  /** Those of them that the writer has not taken, longest waiting first. */
  readonly #ready = MutableList.make<Queue>()
  readonly #hasReady = Latch.makeUnsafe()
  readonly #busy = new WaitGroup()
  readonly whenReady = this.#hasReady.await
  readonly whenEmpty = this.#busy.idle

  constructor(tasks: OpenTasks) {
    this.#tasks = tasks
  }

  get size(): number {
    return this.#queues.size
  }

  readonly has = (task: OpenTask) => this.#queues.get(task) !== undefined

  all(): Array<Queue> {
    return this.#queues.values()
  }

  readonly add = (task: OpenTask, submission: Submission): void => {
    const known = this.#queues.get(task)
    if (known) return known.add(submission)
    const queue = new Queue(task)
    queue.add(submission)
    this.#queues.set(task, queue)
    this.#tasks.hold(task.id)
    this.#busy.enter()
    this.giveBack(queue)
  }

  /** The queue that has waited longest. It is not taken again until it is given back. */
  take(): Queue | undefined {
    const queue = MutableList.take(this.#ready)
    if (this.#ready.length === 0) this.#hasReady.closeUnsafe()
    return queue === MutableList.Empty ? undefined : queue
  }

  giveBack(queue: Queue): void {
    if (queue.isEmpty) {
      this.#queues.delete(queue.task)
      this.#tasks.release(queue.task)
      this.#busy.leave()
    } else {
      MutableList.append(this.#ready, queue)
      this.#hasReady.openUnsafe()
    }
  }
}
