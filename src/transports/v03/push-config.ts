/** Push configurations between versions. 0.3 nests the webhook in a resource, and has a list of schemes. */
import type { TaskPushNotificationConfig } from "../../domain/protocol/index.ts"
import type { RequestOf } from "../../domain/protocol/operations.ts"
import { type Codec, type Fields, object } from "./loose.ts"

const readAuthentication = object(({ schemes, credentials }) => {
  const offered: ReadonlyArray<unknown> = Array.isArray(schemes) ? schemes : []
  return { scheme: offered[0], credentials }
})

export const readWebhook = (fields: Fields) => ({
  ...fields,
  authentication: readAuthentication(fields.authentication)
})

export const writeWebhook = ({ id, url, token, authentication }: TaskPushNotificationConfig) => ({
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

export const schemaConfig: Codec<TaskPushNotificationConfig> = {
  read: object((fields) =>
    readConfig(fields, { tenant: fields.tenant, taskId: fields.taskId ?? fields.task_id })
  ),
  write: (config) => ({ taskId: config.taskId, pushNotificationConfig: writeWebhook(config) })
}

export const schemaConfigId = (
  fallback: (fields: Fields) => unknown
): Codec<RequestOf<"GetTaskPushNotificationConfig">> => ({
  read: object((fields) => ({
    tenant: fields.tenant,
    taskId: fields.id,
    id: fields.pushNotificationConfigId ?? fields.push_notification_config_id ?? fallback(fields)
  })),
  write: ({ taskId, id }) => ({ id: taskId, pushNotificationConfigId: id })
})

export const taskName = (taskId = "") => `tasks/${taskId}`
export const configName = ({ taskId, id = "" }: { readonly taskId?: string; readonly id?: string }) =>
  `${taskName(taskId)}/pushNotificationConfigs/${id}`

/** The ids in `tasks/{taskId}` or `tasks/{taskId}/pushNotificationConfigs/{id}`. */
export const idsIn = (name: unknown) => {
  const [, taskId, id] =
    (typeof name === "string" && /^tasks\/([^/]+)(?:\/pushNotificationConfigs(?:\/(.*))?)?$/s.exec(name)) ||
    []
  return { taskId, id }
}

export const protoConfig: Codec<TaskPushNotificationConfig> = {
  read: object((fields) => readConfig(fields, idsIn(fields.name))),
  write: (config) => ({ name: configName(config), pushNotificationConfig: writeWebhook(config) })
}

// Over REST the proto makes `config` the body, while the official servers expect the whole request.
export const readCreation = object((fields) =>
  object((resource) =>
    readConfig(resource, {
      tenant: fields.tenant,
      taskId: fields.taskId ?? idsIn(fields.parent).taskId,
      id: fields.configId || fields.config_id || idsIn(resource.name).id
    })
  )(fields.config ?? fields)
)

export const writeCreation = (config: TaskPushNotificationConfig) => ({
  parent: taskName(config.taskId),
  configId: config.id,
  config: protoConfig.write(config)
})
