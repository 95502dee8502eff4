/** Commands waiting to be written, by task. A task is kept open from its first command until it has none left. */
import * as Latch from "effect/Latch"
import * as MutableList from "effect/MutableList"
import * as Result from "effect/Result"
import { Roster } from "../../support/roster.ts"
import { WaitGroup } from "../../support/wait-group.ts"
import type { OpenTask } from "./open-task.ts"
import type { OpenTasks } from "./open-tasks.ts"
import type { Proposal, Submission, Verdict } from "./proposal.ts"

export class Queues {
  readonly #tasks: OpenTasks
  /** Every task with commands queued or a commit under way. */
  readonly #queues = new Roster<OpenTask, Array<Submission>>()
  /** Those of them without a commit under way, longest waiting first. */
  readonly #ready = MutableList.make<OpenTask>()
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

  of(task: OpenTask): Array<Submission> {
    return this.#queues.get(task) ?? []
  }

  readonly add = (task: OpenTask, submission: Submission): void => {
    if (this.#queues.get(task)?.push(submission) !== undefined) return
    this.#queues.set(task, [submission])
    this.#tasks.hold(task.id)
    this.#busy.enter()
    this.giveBack(task)
  }

  /** The task that has waited longest. It is not taken again until it is given back. */
  take(): OpenTask | undefined {
    const task = MutableList.take(this.#ready)
    if (this.#ready.length === 0) this.#hasReady.closeUnsafe()
    return task === MutableList.Empty ? undefined : task
  }

  giveBack(task: OpenTask): void {
    if (this.of(task).length > 0) {
      MutableList.append(this.#ready, task)
      this.#hasReady.openUnsafe()
    } else {
      this.#queues.delete(task)
      this.#tasks.release(task)
      this.#busy.leave()
    }
  }

  /** Puts the commands of a commit that was not stored back at the front. */
  requeue({ task, decided }: Proposal): void {
    this.of(task).unshift(...decided.map(({ submission }) => submission))
  }

  /** Fails the queued commands that `which` picks: of one task, or of all. */
  refuse(
    error: Result.Result.Failure<Verdict>,
    which: (submission: Submission) => boolean,
    task?: OpenTask
  ): void {
    for (const queue of task ? [this.of(task)] : this.#queues.values()) {
      const refused = queue.filter(which)
      queue.splice(0, queue.length, ...queue.filter((submission) => !which(submission)))
      for (const submission of refused) submission.settle(Result.fail(error))
    }
  }
}
