/** What each operation's request and response look like in 0.3, on each of its three bindings. */
import * as Struct from "effect/Struct"
import type { OperationName, RequestOf, ResponseOf } from "../../domain/operations.ts"
import type { SendMessageRequest, TaskPushNotificationConfig } from "../../domain/protocol/index.ts"
import { readCard, writeCard } from "./card.ts"
import { asIs, type Fields, list, object, type Rewrite } from "./loose.ts"
import { readerOf, readState } from "./read.ts"
import { type Form, protoStates } from "./spelling.ts"
import { writerOf } from "./write.ts"

/** One type in both directions. `read` gives undecoded 1.0. */
interface Codec<A> {
  readonly read: Rewrite
  readonly write: (value: A) => unknown
}

export type Translations = {
  readonly [Name in OperationName]: {
    readonly request: Codec<RequestOf<Name>>
    readonly response: Codec<ResponseOf<Name>>
  }
}

const readAuthentication = object(({ schemes, credentials }) => {
  const offered: ReadonlyArray<unknown> = Array.isArray(schemes) ? schemes : []
  return { scheme: offered[0], credentials }
})

const readWebhook = (fields: Fields) => ({
  ...fields,
  authentication: readAuthentication(fields.authentication)
})

const writeWebhook = ({ id, url, token, authentication }: TaskPushNotificationConfig) => ({
  id,
  url,
  token,
  authentication: authentication && {
    schemes: [authentication.scheme],
    credentials: authentication.credentials
  }
})

/** 1.0 flattens the webhook into the resource. `owner` has the ids that the resource or its path gave. */
const readConfig = (resource: Fields, owner: Fields) =>
  object((webhook) => ({ ...readWebhook(webhook), ...owner, id: webhook.id || owner.id }))(
    resource.pushNotificationConfig ?? resource.push_notification_config ?? {}
  )

const sendRequest = (form: Form): Codec<SendMessageRequest> => {
  const readMessage = readerOf(form).message
  const writeMessage = writerOf(form).message
  const webhookField = form === "schema" ? "pushNotificationConfig" : "pushNotification"
  const webhook = object(readWebhook)
  const configuration = object((fields) => {
    // The proto's `blocking` is a plain bool, so there absence is false.
    const blocking = fields.blocking ?? form === "schema"
    return {
      ...fields,
      returnImmediately: typeof blocking === "boolean" ? !blocking : blocking,
      taskPushNotificationConfig: webhook(
        fields.pushNotificationConfig ??
          fields.pushNotification ??
          fields.push_notification_config ??
          fields.push_notification
      )
    }
  })
  return {
    read: object((fields) => ({
      ...fields,
      message: readMessage(fields.message ?? fields.request),
      configuration: configuration(fields.configuration)
    })),
    write: ({ message, configuration: { taskPushNotificationConfig: push, ...wanted } = {}, metadata }) => ({
      message: writeMessage(message),
      configuration: {
        acceptedOutputModes: wanted.acceptedOutputModes,
        historyLength: wanted.historyLength,
        [webhookField]: push && writeWebhook(push),
        blocking: !wanted.returnImmediately
      },
      metadata
    })
  }
}

/** The request's fields are 1.0's, but for the tenant, which 0.3 does not have. */
const untenanted = {
  read: asIs,
  write: (request: { readonly tenant?: string }) => Struct.omit(request, ["tenant"])
}

const common = (form: Form) => {
  const reader = readerOf(form)
  const writer = writerOf(form)
  const task = { read: reader.task, write: writer.task }
  const event = { read: reader.event, write: writer.event }
  const send = { request: sendRequest(form), response: event }
  const tasks = list(reader.task)
  const page = object((fields) => ({ ...fields, tasks: tasks(fields.tasks) }))
  return {
    SendMessage: send,
    SendStreamingMessage: send,
    GetTask: { request: untenanted, response: task },
    CancelTask: { request: untenanted, response: task },
    SubscribeToTask: { request: untenanted, response: event },
    ListTasks: {
      request: {
        read: object((fields) => ({ ...fields, status: readState(fields.status) })),
        write: ({ status, ...request }) => ({
          ...untenanted.write(request),
          status: status && (protoStates[status] ?? status)
        })
      },
      response: {
        read: (input) => page(Array.isArray(input) ? { tasks: input, totalSize: input.length } : input),
        write: (response) => ({ ...response, tasks: response.tasks.map(writer.task) })
      }
    },
    GetExtendedAgentCard: {
      request: untenanted,
      response: { read: readCard, write: (card) => writeCard(card, form) }
    }
  } satisfies Partial<Translations>
}

const schemaConfig: Codec<TaskPushNotificationConfig> = {
  read: object((fields) =>
    readConfig(fields, { tenant: fields.tenant, taskId: fields.taskId ?? fields.task_id })
  ),
  write: (config) => ({ taskId: config.taskId, pushNotificationConfig: writeWebhook(config) })
}

const schemaConfigId = (
  fallback: (fields: Fields) => unknown
): Codec<RequestOf<"GetTaskPushNotificationConfig">> => ({
  read: object((fields) => ({
    tenant: fields.tenant,
    taskId: fields.id,
    id: fields.pushNotificationConfigId ?? fields.push_notification_config_id ?? fallback(fields)
  })),
  write: ({ taskId, id }) => ({ id: taskId, pushNotificationConfigId: id })
})

export const jsonRpcTranslations: Translations = {
  ...common("schema"),
  CreateTaskPushNotificationConfig: { request: schemaConfig, response: schemaConfig },
  // A configuration that was set without an id has its task's.
  GetTaskPushNotificationConfig: { request: schemaConfigId(({ id }) => id), response: schemaConfig },
  ListTaskPushNotificationConfigs: {
    request: {
      read: object(({ tenant, id }) => ({ tenant, taskId: id })),
      write: ({ taskId }) => ({ id: taskId })
    },
    response: {
      read: (configs) => ({ configs: list(schemaConfig.read)(configs) }),
      write: ({ configs }) => configs.map(schemaConfig.write)
    }
  },
  DeleteTaskPushNotificationConfig: {
    request: schemaConfigId(() => undefined),
    response: { read: () => ({}), write: () => null }
  }
}

const taskName = (taskId = "") => `tasks/${taskId}`
const configName = ({ taskId, id = "" }: { readonly taskId?: string; readonly id?: string }) =>
  `${taskName(taskId)}/pushNotificationConfigs/${id}`

/** The ids in `tasks/{taskId}` or `tasks/{taskId}/pushNotificationConfigs/{id}`. */
const idsIn = (name: unknown) => {
  const [, taskId, id] =
    (typeof name === "string" && /^tasks\/([^/]+)(?:\/pushNotificationConfigs(?:\/(.*))?)?$/s.exec(name)) ||
    []
  return { taskId, id }
}

const protoConfig: Codec<TaskPushNotificationConfig> = {
  read: object((fields) => readConfig(fields, idsIn(fields.name))),
  write: (config) => ({ name: configName(config), pushNotificationConfig: writeWebhook(config) })
}

// Over REST the proto makes `config` the body, while the official servers expect the whole request.
const readCreation = object((fields) =>
  object((resource) =>
    readConfig(resource, {
      tenant: fields.tenant,
      taskId: fields.taskId ?? idsIn(fields.parent).taskId,
      id: fields.configId || fields.config_id || idsIn(resource.name).id
    })
  )(fields.config ?? fields)
)

const writeCreation = (config: TaskPushNotificationConfig) => ({
  parent: taskName(config.taskId),
  configId: config.id,
  config: protoConfig.write(config)
})

/** Ids travel in the path, under the names that they have in 1.0. */
export const restTranslations: Translations = {
  ...common("proto"),
  CreateTaskPushNotificationConfig: {
    request: { read: readCreation, write: (config) => ({ taskId: config.taskId, ...writeCreation(config) }) },
    response: protoConfig
  },
  GetTaskPushNotificationConfig: { request: untenanted, response: protoConfig },
  ListTaskPushNotificationConfigs: {
    request: untenanted,
    response: {
      read: object((fields) => ({ ...fields, configs: list(protoConfig.read)(fields.configs) })),
      write: (page) => ({ ...page, configs: page.configs.map(protoConfig.write) })
    }
  },
  DeleteTaskPushNotificationConfig: { request: untenanted, response: { read: () => ({}), write: asIs } }
}

const namedTask: Codec<RequestOf<"GetTask">> = {
  read: object((fields) => ({ ...fields, id: idsIn(fields.name).taskId })),
  write: ({ id, historyLength }) => ({ name: taskName(id), historyLength })
}

const namedConfig: Codec<RequestOf<"GetTaskPushNotificationConfig">> = {
  read: object(({ name }) => idsIn(name)),
  write: (request) => ({ name: configName(request) })
}

const asOverRest = <Name extends OperationName>(name: Name, request: Codec<RequestOf<Name>>) => ({
  request,
  response: restTranslations[name].response
})

/** As REST, with the ids in resource names. */
export const grpcTranslations: Translations = {
  ...restTranslations,
  GetTask: asOverRest("GetTask", namedTask),
  CancelTask: asOverRest("CancelTask", namedTask),
  SubscribeToTask: asOverRest("SubscribeToTask", namedTask),
  CreateTaskPushNotificationConfig: asOverRest("CreateTaskPushNotificationConfig", {
    read: readCreation,
    write: writeCreation
  }),
  GetTaskPushNotificationConfig: asOverRest("GetTaskPushNotificationConfig", namedConfig),
  DeleteTaskPushNotificationConfig: asOverRest("DeleteTaskPushNotificationConfig", namedConfig),
  ListTaskPushNotificationConfigs: asOverRest("ListTaskPushNotificationConfigs", {
    read: object((fields) => ({ ...fields, taskId: idsIn(fields.parent).taskId })),
    write: ({ taskId, pageSize, pageToken }) => ({ parent: taskName(taskId), pageSize, pageToken })
  })
}
