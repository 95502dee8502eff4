import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { canonicalJson } from "../../support/json.ts"
import { type Content, textOf } from "../../domain/protocol/content.ts"
import type { LogEvent } from "../../domain/task/events.ts"
import type { SendMessageResponse } from "../../domain/protocol/index.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import { type Report, reportOf, type Verdict, verdictOf, Violation } from "../report.ts"
import type { Observations } from "./spy.ts"
import { canceledAt, crashedAt, graceMillis, type Subject, undisturbed } from "./trials.ts"

export interface AgentKitOptions {
  /** The first starts a task, and each later one answers its question. */
  readonly messages: ReadonlyArray<Content>
  /** How long the conversation may take on the test clock. 5 minutes unless given. */
  readonly within?: Duration.Input
  /** How long to go on waiting in real time, for work that is not on the test clock. 2 seconds unless given. */
  readonly realTime?: Duration.Input
}

const subjectOf = <R>(
  agent: Agent<R>,
  { messages, within = "5 minutes", realTime = "2 seconds" }: AgentKitOptions
): Subject<R> => ({
  agent,
  messages,
  patience: { testClockMillis: Duration.toMillis(within), realMillis: Duration.toMillis(realTime) }
})

/** Holds the conversation on the test clock, and gives its last response with the task's log. */
export const runAgent = <R>(agent: Agent<R>, options: AgentKitOptions) =>
  Effect.flatMap(undisturbed(subjectOf(agent, options)), ({ response, events }) =>
    Effect.map(Effect.fromResult(response), (last) => ({ ...last, events }))
  )

const skipped = (check: string, reason: string): Verdict => ({ check, outcome: "skipped", reason })

/** Fails with the first of `faults`, if there is one. */
const unless = (check: string, faults: ReadonlyArray<string>, holds: string): Verdict =>
  faults[0] === undefined
    ? { check, outcome: "passed", reason: holds }
    : { check, outcome: "failed", reason: faults[0] }

const numbered = (count: number) => Array.from({ length: count }, (_, index) => index + 1)

/** What a run came to, without its ids and times. */
const resultOf = ({ task, message }: SendMessageResponse) =>
  canonicalJson([task?.status.state, (task?.status.message ?? message)?.parts, task?.artifacts])

const describe = (response: SendMessageResponse) =>
  `${response.task?.status.state ?? "a reply"} ${JSON.stringify(textOf(response).slice(0, 80))}`

const countSteps = (events: ReadonlyArray<LogEvent>) =>
  events.filter(({ type }) => type === "StepRecorded").length

const resumes = Effect.fnUntraced(function* <R>(
  subject: Subject<R>,
  commits: number,
  expected: SendMessageResponse,
  steps: number
) {
  for (const at of numbered(commits)) {
    const fault = (what: string) =>
      new Violation({ message: `crashed after commit ${at} of ${commits}, ${what}` })
    const { response, events } = yield* Effect.mapError(crashedAt(subject, at), ({ message }) =>
      fault(message)
    )
    if (resultOf(response) !== resultOf(expected))
      return yield* fault(`it ended with ${describe(response)}, not ${describe(expected)}`)
    if (countSteps(events) > steps) return yield* fault("it ran a recorded step again under another name")
  }
  return `it reached the same result when crashed after each of its ${commits} commits`
})

/** Runs the agent left alone, canceled at every commit and, if it resumes, crashed at every commit. */
export const checkAgent = Effect.fnUntraced(function* <R>(
  agent: Agent<R>,
  options: AgentKitOptions
): Effect.fn.Return<Report, never, R> {
  if (options.messages.length === 0) return reportOf([])
  const subject = subjectOf(agent, options)
  const { response, seen, commits, events } = yield* undisturbed(subject)
  const early = yield* canceledAt(subject, 0)
  const during = (yield* Effect.forEach(numbered(commits), (at) => canceledAt(subject, at))).filter(
    ({ wasWorking }) => wasWorking
  )
  const all = (pick: (observed: Observations) => ReadonlyArray<string>) =>
    [seen, early.seen, ...during.map((trial) => trial.seen)].flatMap(pick)
  const stillRunning = (trials: ReadonlyArray<{ readonly stopped: boolean }>) =>
    trials.flatMap(({ stopped }) =>
      stopped ? [] : `it was still running ${graceMillis / 1000} s after it was canceled`
    )

  return reportOf([
    yield* verdictOf(
      "comes to rest",
      Effect.map(Effect.fromResult(response), (last) => `it came to ${describe(last)}`)
    ),
    unless(
      "legal transitions",
      all(({ afterTheEnd }) => afterTheEnd),
      "it attempted nothing after a turn had ended"
    ),
    seen.parks === 0 && during.length === 0
      ? skipped("honest failures", "it never parked, and never worked long enough to be canceled")
      : unless(
          "honest failures",
          all(({ falseFailures }) => falseFailures),
          "it reported neither parking nor a cancel as a failure"
        ),
    early.canceled
      ? unless(
          "canceled before work",
          [...stillRunning([early]), ...early.seen.defects],
          "a task that it had not begun was canceled cleanly"
        )
      : skipped("canceled before work", "until it has emitted something there is no task to cancel"),
    during.length === 0
      ? skipped("canceled during work", "it always finished before a cancel could land")
      : unless("canceled during work", stillRunning(during), `it stopped at each of ${during.length} points`),
    unless(
      "no defect",
      all(({ defects }) => defects),
      "it met no defect and no undeclared error"
    ),
    agent.onCrash !== "resume" || Result.isFailure(response)
      ? skipped(
          "resumes",
          agent.onCrash === "resume" ? "there is no result to compare with" : 'its onCrash is not "resume"'
        )
      : yield* verdictOf("resumes", resumes(subject, commits, response.success, countSteps(events)))
  ])
})
