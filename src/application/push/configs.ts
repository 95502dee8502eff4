/** The four configuration operations, and the configuration that comes with a send. */
import { hash, randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import {
  InternalError,
  invalidField,
  invalidFields,
  TaskNotFound,
  taskNotFound,
  UnsupportedOperation
} from "../../domain/protocol/errors.ts"
import type { TaskPushNotificationConfig } from "../../domain/protocol/index.ts"
import { violationsOf } from "../../domain/push/config.ts"
import {
  type PushCursor,
  type PushRegistration,
  type Webhook,
  withRegistration
} from "../../domain/push/webhook.ts"
import type { TaskFold } from "../../domain/task/fold.ts"
import type { PushSender } from "../../ports/push-sender.ts"
import type { PushStore } from "../../ports/store/push-store.ts"
import { forCaller } from "../ledger/caller-errors.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { Call, Push } from "../operations/call.ts"
import { openingGeneration } from "./notifications.ts"
import type { Vault } from "./vault.ts"

/** In 0.3, a configuration without an id goes by its task's. */
const idOf = ({ id }: TaskPushNotificationConfig, { protocolVersion }: Call, taskId: string) =>
  id ?? (protocolVersion === "0.3" ? taskId : undefined)

/** Clients repeat their configuration with every message of a task, and that is still one webhook. */
const idOfUrl = (url: string) => hash("sha256", url).slice(0, 32)

const tokenOf = (lastId: string) => Buffer.from(lastId).toString("base64url")

/** A webhook that comes with a send is notified from that send's own message on. */
const cursorBefore = (accepted: TaskFold): PushCursor =>
  accepted.version === 1
    ? { generation: openingGeneration(accepted) - 1, version: 0 }
    : { generation: accepted.generation - 1, version: accepted.version - 1 }

export const makeConfigs = (
  ledger: Ledger,
  store: PushStore["Service"],
  sender: PushSender,
  vault: Vault,
  perTask: number
): Push => {
  const hasRoom = (webhooks: ReadonlyArray<Webhook>, id: string) =>
    webhooks.length < perTask || webhooks.some((webhook) => webhook.id === id)
  const full = () =>
    new UnsupportedOperation({ message: `A task may have at most ${perTask} push configurations` })

  const check = (config: TaskPushNotificationConfig, path: string) => {
    const violations = violationsOf(config).map(({ field, description }) => ({
      field: path + field,
      description
    }))
    return violations.length > 0
      ? Effect.fail(invalidFields(violations))
      : Effect.mapError(sender.vet(new URL(config.url)), ({ message }) => invalidField(`${path}url`, message))
  }

  const registrationOf = (
    config: TaskPushNotificationConfig,
    { taskId, id, cursor }: Pick<PushRegistration, "taskId" | "id" | "cursor">,
    { protocolVersion }: Call
  ): PushRegistration => {
    const target = { taskId, id, url: config.url }
    return { ...target, credentials: vault.seal(target, config), protocolVersion, cursor }
  }

  const configOf = (registration: PushRegistration, { scope }: Call) => {
    const { id, taskId, url } = registration
    return Effect.mapBoth(Effect.fromResult(vault.open(registration)), {
      onSuccess: (credentials): TaskPushNotificationConfig => ({
        ...(scope.tenant && { tenant: scope.tenant }),
        id,
        taskId,
        url,
        ...credentials
      }),
      onFailure: ({ message }) => new InternalError({ message })
    })
  }

  const webhooksIn = ({ scope }: Call, taskId: string) =>
    Effect.andThen(ledger.readIn(scope, taskId), forCaller(store.webhooksOf(taskId)))

  return {
    prepare: Effect.fnUntraced(function* (config, call, { version, view: { id: taskId } }) {
      yield* check(config, "configuration.taskPushNotificationConfig.")
      const id = idOf(config, call, taskId) ?? idOfUrl(config.url)
      if (!hasRoom(version === 0 ? [] : yield* forCaller(store.webhooksOf(taskId)), id)) return yield* full()
      return (accepted: TaskFold) =>
        registrationOf(config, { taskId, id, cursor: cursorBefore(accepted) }, call)
    }),

    create: Effect.fnUntraced(function* (config, call) {
      const { taskId } = config
      if (taskId === undefined) return yield* invalidField("taskId", "Missing key")
      const { generation, version, turn } = yield* ledger.readIn(call.scope, taskId)
      yield* check(config, "")
      const id = idOf(config, call, taskId) ?? randomUUID()
      const cursor = { generation, version, trace: turn?.request.trace }
      const registration = registrationOf(config, { taskId, id, cursor }, call)
      const [changed] = yield* forCaller(
        store.change([taskId], (webhooks, task) =>
          hasRoom(webhooks, id) ? withRegistration(webhooks, registration, task) : webhooks
        )
      )
      if (changed === undefined) return yield* taskNotFound()
      return yield* hasRoom(changed.webhooks, id) ? configOf(registration, call) : full()
    }),

    get: Effect.fnUntraced(function* ({ taskId, id }, call) {
      const found = (yield* webhooksIn(call, taskId)).find((webhook) => webhook.id === id)
      return yield* found
        ? configOf(found, call)
        : new TaskNotFound({ message: "Push configuration not found" })
    }),

    list: Effect.fnUntraced(function* ({ taskId, pageSize = 0, pageToken = "" }, call) {
      const webhooks = yield* webhooksIn(call, taskId)
      const after = Buffer.from(pageToken, "base64url").toString()
      if (tokenOf(after) !== pageToken)
        return yield* invalidField("pageToken", "Expected the nextPageToken of an earlier page")
      const rest = webhooks.filter(({ id }) => id > after).sort((a, b) => (a.id < b.id ? -1 : 1))
      const page = rest.slice(0, pageSize || undefined)
      const last = page.length < rest.length ? page.at(-1) : undefined
      const configs = yield* Effect.forEach(page, (webhook) => configOf(webhook, call))
      return { configs, nextPageToken: last ? tokenOf(last.id) : "" }
    }),

    delete: Effect.fnUntraced(function* ({ taskId, id }, { scope }) {
      yield* ledger.readIn(scope, taskId)
      yield* forCaller(store.change([taskId], (webhooks) => webhooks.filter((webhook) => webhook.id !== id)))
      return {}
    })
  }
}
