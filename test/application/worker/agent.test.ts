import { Context, Deferred, Effect, Layer, Logger, Schema, Stream } from "effect"
import { describe, expect, it } from "vitest"
import {
  Agent,
  dataPart,
  Engine,
  failureClassOf,
  filePart,
  foldFrames,
  textOf,
  TurnFailure,
  userMessage
} from "../../../src/index.ts"
import { engineLayer, runtimeOf, startEngine } from "../../support/engine.ts"

const agentOf = (run, details = {}) => Agent.make({ name: "Test", description: "", run, ...details })

/** Sends one message, and gives the task together with what the server logged. */
const outcomeOf = async (run, options = {}) => {
  const logged = []
  const logger = Logger.map(Logger.formatLogFmt, (line) => logged.push(line))
  const runtime = runtimeOf(engineLayer(agentOf(run), { ...options, logger }))
  const { task } = await runtime.runPromise(Engine.use((engine) => engine.send("go")))
  return { task, log: logged.join("\n") }
}

describe("a turn's output", () => {
  it("holds text, file and data parts and status messages, as the stream showed them", async () => {
    const { engine, run } = await startEngine(
      agentOf(
        Effect.fn(function* (turn) {
          yield* turn.status("reading")
          yield* turn.artifact(
            "files",
            [filePart(new Uint8Array([1, 2])), filePart(new URL("https://files.test/a"))],
            { name: "Files" }
          )
          yield* turn.status("writing", { metadata: { progress: 0.5 } })
          yield* turn.append("facts", dataPart({ n: 1, skipped: undefined }))
          yield* turn.stream("answer", Stream.make("a", "b"))
          return yield* turn.complete("done")
        })
      )
    )
    const frames = await run(Stream.runCollect(engine.stream("go")))
    const task = await run(engine.get({ id: frames[0].task.id }))
    expect(foldFrames(frames)).toEqual(task)
    expect(frames.map(({ generation }) => generation)).toEqual(frames.map((_, index) => index + 1))
    expect(task.history.map(textOf)).toEqual(["go", "reading", "writing"])
    expect(task.metadata).toEqual({ progress: 0.5 })
    expect(task.artifacts).toEqual([
      { artifactId: "files", name: "Files", parts: [{ raw: "AQI=" }, { url: "https://files.test/a" }] },
      { artifactId: "facts", parts: [{ data: { n: 1 } }] },
      { artifactId: "answer", parts: [{ text: "a" }, { text: "b" }, { text: "" }] }
    ])
    expect(frames.at(-2).artifactUpdate).toMatchObject({ append: true, lastChunk: true })
  })

  it("is what was emitted, even if the agent changes the value afterwards", async () => {
    const { task } = await outcomeOf(
      Effect.fn(function* (turn) {
        const data = { n: 1 }
        yield* turn.artifact("a", dataPart(data))
        data.n = 2
      })
    )
    expect(task.artifacts[0].parts).toEqual([{ data: { n: 1 } }])
  })

  it("leaves the history as it was sent, whatever the agent does to its copy", async () => {
    const { task } = await outcomeOf((turn) =>
      Effect.sync(() => (turn.message.parts[0].text = turn.task.history[0].parts[0].text = "changed"))
    )
    expect(task.history.map(textOf)).toEqual(["go"])
  })

  it("holds a finished inner step's once when the step around it is tried again", async () => {
    let tries = 0
    const outer = (turn) =>
      Effect.andThen(turn.step("inner", turn.append("a", "once")), () =>
        ++tries < 3 ? Effect.fail("again") : Effect.void
      )
    const { task } = await outcomeOf((turn) => Effect.eventually(turn.step("outer", outer(turn))))
    expect([task.status.state, textOf(task), tries]).toEqual(["TASK_STATE_COMPLETED", "once", 3])
  })

  it("stops at the first ending", async () => {
    const { task } = await outcomeOf((turn) =>
      Effect.ensuring(turn.ask("Which?"), turn.artifact("late", "x"))
    )
    expect(task.status.state).toBe("TASK_STATE_INPUT_REQUIRED")
    expect(task.artifacts).toBeUndefined()
  })
})

describe("a turn that goes wrong", () => {
  it.each([
    ["fail", (turn) => turn.fail("No luck", "transient"), "TASK_STATE_FAILED", "transient"],
    ["reject", (turn) => turn.reject("No luck"), "TASK_STATE_REJECTED", "policy-refusal"],
    [
      "TurnFailure",
      () => Effect.fail(new TurnFailure({ failureClass: "invalid-request", message: "No luck" })),
      "TASK_STATE_FAILED",
      "invalid-request"
    ]
  ])("tells the caller why through %s", async (_, run, state, failureClass) => {
    const { task } = await outcomeOf(run)
    expect([task.status.state, failureClassOf(task.status), textOf(task)]).toEqual([
      state,
      failureClass,
      "No luck"
    ])
  })

  it.each([
    ["a throw before any effect", () => JSON.parse("secret"), "secret"],
    ["a defect", () => Effect.die(new Error("secret")), "secret"],
    ["an undeclared error", () => Effect.fail(new Error("secret")), "secret"],
    ["an invalid part", (turn) => turn.artifact("a", { text: "secret", url: "u" }), "exactly one of"],
    [
      "a step name used twice",
      (turn) => Effect.andThen(turn.step("secret", Effect.void), turn.step("secret", Effect.void)),
      "used twice"
    ],
    [
      "a step value that JSON would change",
      (turn) => turn.step("secret", Effect.succeed({ at: new Date() })),
      "not plain JSON"
    ],
    ["a step named by a number", (turn) => turn.step(1, Effect.void), "must be a string"],
    ["interrupting itself", () => Effect.interrupt, "The agent failed"]
  ])("fails as internal on %s, with the cause in the server's log only", async (_, run, cause) => {
    const { task, log } = await outcomeOf(run)
    expect([task.status.state, failureClassOf(task.status)]).toEqual(["TASK_STATE_FAILED", "internal"])
    expect(JSON.stringify(task)).not.toContain("secret")
    expect(log).toContain(cause)
  })

  it("is interrupted at the time limit", async () => {
    const interrupted = Deferred.makeUnsafe()
    const run = () => Effect.onInterrupt(Effect.never, () => Deferred.succeed(interrupted, true))
    const { task } = await outcomeOf(run, { limits: { turnMillis: 30 } })
    expect(failureClassOf(task.status)).toBe("budget-exhausted")
    expect(await Effect.runPromise(Deferred.await(interrupted))).toBe(true)
  })

  it("is ended when its log is full, keeping what fitted", async () => {
    const { task } = await outcomeOf((turn) => Effect.forever(turn.append("a", "x".repeat(1000))), {
      limits: { logBytes: 10_000 }
    })
    expect(failureClassOf(task.status)).toBe("budget-exhausted")
    expect(task.artifacts[0].parts).toHaveLength(8)
  })
})

describe("what a turn sees", () => {
  it("is the caller, the request, the kept service parameters and the caller's own related tasks", async () => {
    const seen = []
    const { engine, run } = await startEngine(
      agentOf(
        Effect.fn(function* (turn) {
          const ids = (tasks) => tasks.map(({ id }) => id)
          seen.push({
            ...turn,
            referenced: ids(yield* turn.referencedTasks),
            earlier: ids(yield* turn.earlierTasks())
          })
        }),
        { extensions: [{ uri: "urn:x" }] }
      ),
      { keepServiceParameters: ["X-Locale"] }
    )
    const ann = { caller: { subject: "ann", tenants: ["acme"], attributes: { role: "admin" } } }
    const own = await run(engine.send({ tenant: "acme", message: userMessage("1", { contextId: "c" }) }, ann))
    const others = await run(engine.send({ tenant: "acme", message: userMessage("2", { contextId: "c" }) }))
    const message = userMessage("3", { contextId: "c", referenceTaskIds: [others.task.id, own.task.id] })
    const serviceParameters = {
      "X-Locale": "de",
      Authorization: "secret",
      "A2A-Extensions": "urn:x, urn:unknown"
    }
    await run(engine.send({ tenant: "acme", message, metadata: { a: 1 } }, { ...ann, serviceParameters }))
    expect(seen[2]).toMatchObject({
      text: "3",
      tenant: "acme",
      caller: { subject: "ann", attributes: { role: "admin" } },
      metadata: { a: 1 },
      extensions: ["urn:x"],
      referenced: [own.task.id],
      earlier: [own.task.id]
    })
    expect(seen[2].serviceParameters).toEqual({ "x-locale": "de" })
  })

  it("includes the app's own services, and a step's value in its own type", async () => {
    const Greeting = Context.Service("Greeting")
    const agent = agentOf(
      Effect.fn(function* (turn) {
        const at = yield* turn.step("now", Effect.succeed(new Date(0)), Schema.Date)
        yield* turn.artifact("a", `${String(yield* Greeting)} ${at.getUTCFullYear()}`)
      })
    )
    const runtime = runtimeOf(engineLayer(agent).pipe(Layer.provide(Layer.succeed(Greeting, "hello"))))
    expect(textOf(await runtime.runPromise(Engine.use((engine) => engine.send("go"))))).toBe("hello 1970")
  })
})

describe("an agent that may reply", () => {
  const replying = agentOf(
    (turn) =>
      turn.text === "reply"
        ? turn.reply("Direct")
        : Effect.andThen(turn.artifact("a", "x"), turn.reply("Late")),
    { mayReply: true }
  )

  it("answers with a bare message that leaves no task", async () => {
    const { engine, run } = await startEngine(replying)
    const { message } = await run(engine.send({ message: userMessage("reply", { contextId: "c" }) }))
    expect(message).toMatchObject({ role: "ROLE_AGENT", contextId: "c", parts: [{ text: "Direct" }] })
    expect(message.taskId).toBeUndefined()
    expect((await run(Stream.runCollect(engine.stream("reply")))).map(textOf)).toEqual(["Direct"])
    expect((await run(engine.list())).totalSize).toBe(0)
  })

  it("makes a task once it has emitted anything else", async () => {
    const { engine, run } = await startEngine(replying)
    const frames = await run(Stream.runCollect(engine.stream("work")))
    expect(frames[0].task.status.state).toBe("TASK_STATE_SUBMITTED")
    expect(foldFrames(frames).status).toMatchObject({
      state: "TASK_STATE_COMPLETED",
      message: { parts: [{ text: "Late" }] }
    })
  })
})

describe("AUTH_REQUIRED", () => {
  it("answers a blocking send while the turn goes on waiting", async () => {
    const granted = Deferred.makeUnsafe()
    const { engine, run } = await startEngine(
      agentOf((turn) => Effect.andThen(turn.awaitingAuth("Sign in"), Deferred.await(granted)))
    )
    const { task } = await run(engine.send("go"))
    expect(task.status.state).toBe("TASK_STATE_AUTH_REQUIRED")
    const frames = engine.subscribe({ id: task.id }).pipe(Stream.tap(() => Deferred.succeed(granted, true)))
    expect(foldFrames(await run(Stream.runCollect(frames))).status.state).toBe("TASK_STATE_COMPLETED")
  })

  it.each([
    ["waits", (turn) => Effect.andThen(turn.awaitingAuth("Sign in"), Effect.never)],
    ["parks", (turn) => turn.askForAuth("Sign in")]
  ])("takes a message as a new turn when the agent %s", async (_, first) => {
    const { engine, run } = await startEngine(
      agentOf((turn) => (turn.text === "go" ? first(turn) : turn.complete("In")))
    )
    const { task } = await run(engine.send("go"))
    expect(textOf(await run(engine.send({ message: userMessage("token", { taskId: task.id }) })))).toBe("In")
  })
})

describe("the engine", () => {
  it.each([
    [{ resumeVersion: 2 }, "resumeVersion"],
    [{ onCrash: "retry" }, "onCrash"],
    [{ skills: [{ name: "No id" }] }, "skills[0].id"]
  ])("does not start with an agent that says %j", async (details, field) => {
    await expect(startEngine(agentOf(() => Effect.void, details))).rejects.toThrow(field)
  })

  it("refuses only the send whose `enrich` gives what JSON cannot hold", async () => {
    const enrich = ({ message }) => ({ id: textOf(message) === "bad" ? 10n : 10 })
    const { engine, run } = await startEngine(
      agentOf((turn) => turn.complete(JSON.stringify(turn.context))),
      { enrich }
    )
    expect((await run(Effect.flip(engine.send("bad"))))._tag).toBe("InternalError")
    expect(textOf(await run(engine.send("good")))).toBe('{"id":10}')
  })

  it("stops although a turn cannot be interrupted, having failed its task", async () => {
    const { engine, run } = await startEngine(agentOf(() => Effect.uninterruptible(Effect.never)))
    const { task } = await run(
      engine.send({ message: userMessage("go"), configuration: { returnImmediately: true } })
    )
    await run(engine.shutdown)
    expect(failureClassOf((await run(engine.get({ id: task.id }))).status)).toBe("transient")
  })

  it("finds a turn's earlier tasks behind any number of later ones", async () => {
    const earlier = Effect.fn(function* (turn) {
      if (turn.text === "ask") return yield* turn.ask("?")
      yield* turn.complete(
        (yield* turn.earlierTasks(2)).map(({ history }) => textOf(history[0])).join() || "none"
      )
    })
    const { engine, run } = await startEngine(agentOf(earlier))
    const send = (text, taskId) =>
      run(Effect.delay(engine.send({ message: userMessage(text, { contextId: "c", taskId }) }), 2))
    for (const text of ["e0", "e1", "e2"]) await send(text)
    const { task } = await send("ask")
    for (const text of ["l1", "l2", "l3"]) await send(text)
    expect(textOf(await send("now", task.id))).toBe("e1,e2")
  })
})
