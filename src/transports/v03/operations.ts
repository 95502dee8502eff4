/** What each operation's request and response look like in 0.3, on each of its three bindings. */
import * as Struct from "effect/Struct"
import type { AgentCard, SendMessageRequest } from "../../domain/protocol/index.ts"
import type { OperationName, RequestOf, ResponseOf } from "../../domain/protocol/operations.ts"
import { hybridCard, readCard, writeCard } from "./card.ts"
import { asIs, type Codec, list, object } from "./loose.ts"
import { type Form, protoStates } from "./names.ts"
import {
  configName,
  idsIn,
  protoConfig,
  readCreation,
  readWebhook,
  schemaConfig,
  schemaConfigId,
  taskName,
  writeCreation,
  writeWebhook
} from "./push-config.ts"
import { readerOf, readState } from "./read.ts"
import { writerOf } from "./write.ts"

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

export type Translations = {
  readonly [Name in OperationName]: {
    readonly request: Codec<RequestOf<Name>>
    readonly response: Codec<ResponseOf<Name>>
  }
}

/** The request's fields are 1.0's, but for the tenant, which 0.3 does not have. */
const untenanted = {
  read: asIs,
  write: (request: { readonly tenant?: string }) => Struct.omit(request, ["tenant"])
}

const cardAs = (write: (card: AgentCard) => unknown) => ({
  request: untenanted,
  response: { read: readCard, write }
})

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
    }
  } satisfies Partial<Translations>
}

export const jsonRpcTranslations: Translations = {
  ...common("schema"),
  GetExtendedAgentCard: cardAs(writeCard),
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

/** Ids travel in the path, under the names that they have in 1.0. */
export const restTranslations: Translations = {
  ...common("proto"),
  // JavaScript's client reads the proto's form here and Python's the schema's. The hybrid passes for either.
  GetExtendedAgentCard: cardAs(hybridCard),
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
  GetExtendedAgentCard: cardAs((card) => writeCard(card, "proto")),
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
