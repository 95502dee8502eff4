import type * as Fiber from "effect/Fiber"
import type { Scheduler, SchedulerDispatcher } from "effect/Scheduler"

/** Schedules fibers as its parent does, and knows whether any of them has only yielded and is about to go on. */
export class CountingScheduler implements Scheduler {
  readonly executionMode: Scheduler["executionMode"]
  readonly #parent: Scheduler
  #pending = 0

  constructor(parent: Scheduler) {
    this.#parent = parent
    this.executionMode = parent.executionMode
  }

  get isBusy(): boolean {
    return this.#pending > 0
  }

  shouldYield(fiber: Fiber.Fiber<unknown, unknown>): boolean {
    return this.#parent.shouldYield(fiber)
  }

  makeDispatcher(): SchedulerDispatcher {
    const dispatcher = this.#parent.makeDispatcher()
    return {
      scheduleTask: (task, priority) => {
        this.#pending++
        dispatcher.scheduleTask(() => {
          this.#pending--
          task()
        }, priority)
      },
      flush: () => dispatcher.flush()
    }
  }
}
