# Written by `make generate` from the models in api/. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xgboosttrainingjobs.xgbjob.io
spec:
  group: xgbjob.io
  scope: Namespaced
  names:
    kind: XGBoostTrainingJob
    plural: xgboosttrainingjobs
    singular: xgboosttrainingjob
    shortNames:
    - xgbjob
    - xgbjobs
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: RMSE
      type: number
      jsonPath: .status.result.metrics.rmse
    - name: Device
      type: string
      jsonPath: .status.result.device
    - name: Train-Seconds
      type: number
      jsonPath: .status.result.timings.train
    - name: Model
      type: string
      jsonPath: .status.result.modelUri
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Next-Run
      type: string
      jsonPath: .status.schedule.nextRunAt
      priority: 1
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Trains, evaluates and publishes an XGBoost model on Spark executor pods.
        required:
        - spec
        properties:
          spec:
            properties:
              device:
                enum:
                - cpu
                - cuda
                type: string
                description: 'What trains. A job for cuda fails rather than train on the CPU. Default: cuda when executors.gpus is 1.'
              executors:
                properties:
                  instances:
                    description: How many workers train together, each in a pod of its own.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  gpus:
                    maximum: 1
                    minimum: 0
                    type: integer
                    description: 'GPUs for each executor. A worker uses one, so add instances to use more. Default: 1 if device is cuda.'
                  cores:
                    minimum: 1
                    type: integer
                    description: "CPU cores for each executor. Default: in a pod, one thread and a request of 200m; in `xgbjob run`, an equal share of the machine's."
                  memory:
                    maxLength: 16
                    pattern: ^([0-9]{1,7}(?:\.[0-9]{1,3})?)([MGT]i?)$
                    type: string
                    description: 'The memory of each whole pod, most of which is left to the data; what does not fit spills to disk. Default: 2Gi, or 4Gi with a GPU; in `xgbjob run`, an equal share of what is free.'
                  podTemplate:
                    properties:
                      metadata:
                        properties:
                          labels:
                            additionalProperties:
                              type: string
                            description: Further labels.
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Further annotations.
                            type: object
                        type: object
                        description: The pod's labels and annotations.
                      spec:
                        description: Fields of a pod's spec. A container with no image adds to the main container; any other is a sidecar.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Further settings of the executor pods, such as tolerations, priorityClassName or volumes.
                type: object
                x-kubernetes-validations:
                - message: memory must be at least 640Mi, as the pod holds both a JVM and Python
                  rule: "!has(self.memory) || !quantity(self.memory).isLessThan(quantity('640Mi'))"
                description: The pods that read the data and train.
              driver:
                properties:
                  cores:
                    minimum: 1
                    type: integer
                    description: 'CPU cores to request. Default: 100m, as the driver mostly waits.'
                  memory:
                    description: The memory of the whole pod.
                    maxLength: 16
                    pattern: ^([0-9]{1,7}(?:\.[0-9]{1,3})?)([MGT]i?)$
                    type: string
                  podTemplate:
                    properties:
                      metadata:
                        properties:
                          labels:
                            additionalProperties:
                              type: string
                            description: Further labels.
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Further annotations.
                            type: object
                        type: object
                        description: The pod's labels and annotations.
                      spec:
                        description: Fields of a pod's spec. A container with no image adds to the main container; any other is a sidecar.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Further settings of the driver pod.
                type: object
                x-kubernetes-validations:
                - message: memory must be at least 640Mi, as the pod holds both a JVM and Python
                  rule: "!has(self.memory) || !quantity(self.memory).isLessThan(quantity('640Mi'))"
                description: The pod that plans the run and publishes the model. It needs no GPU.
              image:
                minLength: 1
                type: string
                description: "The image of the driver and executors. Default: the chart's CPU or GPU image."
              env:
                description: Environment variables of the driver and executor pods, as in a container.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      minLength: 1
                      type: string
                    value:
                      type: string
                      description: Its value.
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where its value comes from, such as a secretKeyRef.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give only one of value and valueFrom
                    rule: '!(has(self.value) && has(self.valueFrom))'
                type: array
              envFrom:
                description: Secrets and ConfigMaps that give the driver and executor pods their variables, as in a container.
                items:
                  properties:
                    secretRef:
                      properties:
                        name:
                          description: Its name, in the job's namespace.
                          minLength: 1
                          type: string
                        optional:
                          type: boolean
                          description: Whether the pod may start without it.
                      required: &id001
                      - name
                      type: object
                      description: A Secret whose keys become variables.
                    configMapRef:
                      properties:
                        name:
                          description: Its name, in the job's namespace.
                          minLength: 1
                          type: string
                        optional:
                          type: boolean
                          description: Whether the pod may start without it.
                      required: *id001
                      type: object
                      description: A ConfigMap whose keys become variables.
                    prefix:
                      type: string
                      description: Text to put before each name.
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of secretRef and configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                type: array
              serviceAccountName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: 'The ServiceAccount of the driver and executors, for workload identity. Default: one that the operator makes.'
              sparkConf:
                additionalProperties:
                  type: string
                description: Further Spark settings. Those that follow from other fields, and all of spark.kubernetes, are refused.
                maxProperties: 200
                type: object
                x-kubernetes-validations:
                - message: 'these settings follow from other fields, and cannot be set: spark.master*, spark.remote*, spark.submit.deployMode*, spark.driver.host*, spark.driver.bindAddress*, spark.authenticate*, spark.kubernetes.*, spark.dynamicAllocation.*, spark.executor.instances*, spark.executor.cores*, spark.task.cpus*, spark.executor.memory*, spark.executor.pyspark.memory*, spark.memory.offHeap.*, spark.driver.memory*, spark.scheduler.minRegisteredResourcesRatio*, spark.scheduler.maxRegisteredResourcesWaitingTime*, spark.executor.resource.*, spark.task.resource.*, spark.executor.maxNumFailures*'
                  rule: self.all(key, !key.startsWith('spark.master') && !key.startsWith('spark.remote') && !key.startsWith('spark.submit.deployMode') && !key.startsWith('spark.driver.host') && !key.startsWith('spark.driver.bindAddress') && !key.startsWith('spark.authenticate') && !key.startsWith('spark.kubernetes.') && !key.startsWith('spark.dynamicAllocation.') && !key.startsWith('spark.executor.instances') && !key.startsWith('spark.executor.cores') && !key.startsWith('spark.task.cpus') && !key.startsWith('spark.executor.memory') && !key.startsWith('spark.executor.pyspark.memory') && !key.startsWith('spark.memory.offHeap.') && !key.startsWith('spark.driver.memory') && !key.startsWith('spark.scheduler.minRegisteredResourcesRatio') && !key.startsWith('spark.scheduler.maxRegisteredResourcesWaitingTime') && !key.startsWith('spark.executor.resource.') && !key.startsWith('spark.task.resource.') && !key.startsWith('spark.executor.maxNumFailures'))
              suspend:
                description: Frees an unfinished run's pods and starts no others. When it is unset again, the training starts over.
                type: boolean
              backoffLimit:
                description: How often a run is retried after a failure that may pass. Preemption is not counted, nor is eviction, unless it is for a pod's own storage limit.
                maximum: 100
                minimum: 0
                type: integer
              startDeadlineSeconds:
                description: How long an attempt may take to get its driver and all its executors, before the run fails.
                maximum: 31622400
                minimum: 1
                type: integer
              progressDeadlineSeconds:
                description: How long a started attempt may report no progress, before it is ended and retried.
                maximum: 31622400
                minimum: 10
                type: integer
              activeDeadlineSeconds:
                maximum: 31622400
                minimum: 1
                type: integer
                description: How long a run may take with all its attempts, counted from its start or from when it was resumed.
              recipe:
                enum:
                - fare
                - rental
                type: string
                description: 'A set of defaults for the other fields: NYC taxi fares or bike rentals. Leave it out for your own table.'
              data:
                properties:
                  train:
                    description: A file, folder or glob of CSV or Parquet, or a list of them.
                    x-kubernetes-preserve-unknown-fields: true
                  evaluation:
                    x-kubernetes-preserve-unknown-fields: true
                    description: The files to evaluate on. Leave it out to split train.
                  window:
                    properties:
                      train:
                        description: How many files, before the evaluation files, to train on.
                        minimum: 1
                        type: integer
                      evaluation:
                        description: How many of the newest files to evaluate on.
                        minimum: 1
                        type: integer
                    required:
                    - train
                    type: object
                    description: Takes the evaluation and training files from the end of train's files, in the order of their names.
                  split:
                    properties:
                      fraction:
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        type: number
                        description: "The share of rows to evaluate on. Default: the recipe's, or 0.2."
                        minimum: 0
                        maximum: 1
                      key:
                        items:
                          minLength: 1
                          type: string
                        type: array
                        description: "Columns that decide a row's side, so that rows with equal keys stay together. Default: the row's values."
                      after:
                        properties:
                          column:
                            description: A date, time or number column; it may be derived.
                            minLength: 1
                            type: string
                          value:
                            description: Rows at or after this ISO date, date and time, or number are the evaluation rows.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - column
                        - value
                        type: object
                        description: Splits by time.
                    type: object
                    x-kubernetes-validations:
                    - message: after cannot be combined with fraction or key
                      rule: '!has(self.after) || !(has(self.fraction) || has(self.key))'
                    description: How train's rows are split when there is neither evaluation nor window.
                  csv:
                    properties:
                      delimiter:
                        pattern: ^[\x01\t\x1c-~]$
                        type: string
                        description: "The character between fields; Hive's Ctrl-A is \"\\x01\". Default: sniffed."
                      quote:
                        pattern: ^[!-~]?$
                        type: string
                        description: 'The character around fields that hold a delimiter or a line break; empty for none. Default: a double quote.'
                      encoding:
                        description: The text encoding, such as cp1252 or utf-16.
                        type: string
                      header:
                        type: boolean
                        description: 'Whether a line of column names comes before the rows. Default: sniffed.'
                      columns:
                        items:
                          minLength: 1
                          type: string
                        minItems: 1
                        type: array
                        description: Names for all the columns, in order. They replace a header's.
                      nullValues:
                        description: Further spellings of a missing value.
                        items:
                          type: string
                        type: array
                      dateFormat:
                        minLength: 1
                        type: string
                        description: A strftime format for dates, such as %d/%m/%Y. Needed when day and month could be swapped.
                      decimal:
                        enum:
                        - .
                        - ','
                        type: string
                        description: The decimal mark. Needed when it could as well be a thousands separator.
                    type: object
                    description: How to read CSV files, where sniffing is not enough.
                  derive:
                    additionalProperties:
                      maxLength: 10000
                      minLength: 1
                      type: string
                    description: New columns, each a row-wise Polars SQL expression. They may use one another.
                    type: object
                  filter:
                    maxLength: 10000
                    minLength: 1
                    type: string
                    description: A row-wise Polars SQL condition. Only rows for which it is true are used.
                  label:
                    minLength: 1
                    type: string
                    description: The column to predict. Required without a recipe.
                  features:
                    items:
                      minLength: 1
                      type: string
                    minItems: 1
                    type: array
                    description: 'The columns to predict from. Default: all but the label, its sources, weight, group and exclude.'
                  exclude:
                    description: Columns to leave out of the features.
                    items:
                      minLength: 1
                      type: string
                    type: array
                  categorical:
                    description: Features whose values are categories though they look like numbers or IDs. Plain text need not be listed.
                    items:
                      minLength: 1
                      type: string
                    type: array
                  positiveLabel:
                    x-kubernetes-preserve-unknown-fields: true
                    description: 'Of two classes, the one whose probability the model gives. Default: the last in order, such as 1, true or yes.'
                  weight:
                    minLength: 1
                    type: string
                    description: A column of training weights, zero or more. Metrics are not weighted.
                  group:
                    minLength: 1
                    type: string
                    description: The query column, which ranking requires. It is also the default of split.key.
                required:
                - train
                type: object
                x-kubernetes-validations:
                - message: give only one of evaluation, window and split
                  rule: '!(has(self.window) && has(self.split))'
                description: The rows and columns to learn from.
              task:
                description: What kind of label is predicted.
                enum:
                - regression
                - classification
                - ranking
                type: string
              params:
                description: XGBoost's parameters, by its own names. An unknown name is refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              earlyStoppingRounds:
                minimum: 1
                type: integer
                description: Stops after this many rounds with no gain on a tenth of the training rows, and keeps the best round.
              tuning:
                properties:
                  strategy:
                    enum:
                    - none
                    - grid
                    - auto
                    type: string
                    description: 'How parameters are chosen. Default: grid when the job or its recipe has a grid, else none.'
                  grid:
                    additionalProperties:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      type: array
                    type: object
                    description: Values to try for each parameter. Every combination is cross-validated on the training rows.
                  trials:
                    maximum: 1000
                    minimum: 1
                    type: integer
                    description: 'How many sets of parameters strategy auto tries. Default: 30.'
                  folds:
                    description: The number of cross-validation folds.
                    maximum: 20
                    minimum: 2
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: trials is only for strategy auto
                  rule: "!has(self.trials) || (has(self.strategy) && self.strategy == 'auto')"
                description: A search for the best parameters.
              seed:
                description: Seeds the split, the folds and XGBoost's sampling.
                exclusiveMaximum: true
                minimum: 0
                type: integer
                maximum: 2147483648
              output:
                properties:
                  uri:
                    description: "The folder that holds this job's runs and its latest.json: a path, pvc://, s3://, gs:// or az://."
                    maxLength: 512
                    minLength: 1
                    type: string
                  pin:
                    maxLength: 63
                    pattern: ^[a-z0-9][-a-z0-9]*$
                    type: string
                    description: The runId of an earlier run to serve as the latest. While it is set, nothing is trained.
                required:
                - uri
                type: object
                description: Where models are published.
              accept:
                properties:
                  metric:
                    enum:
                    - rmse
                    - mae
                    - r2
                    - auc
                    - logloss
                    - accuracy
                    - ndcg
                    - map
                    type: string
                    description: 'The metric to judge by. Default: rmse, auc or ndcg, by task.'
                  threshold:
                    type: number
                    description: The worst value that is accepted.
                  maxRegressionPercent:
                    minimum: 0
                    type: number
                    description: How much worse than the current model, scored again on this run's evaluation rows, a model may be.
                  minRows:
                    description: 'The fewest evaluation rows on which a model is judged, or compared with the current one. Default: 30.'
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: give threshold, maxRegressionPercent or minRows
                  rule: has(self.threshold) || has(self.maxRegressionPercent) || has(self.minRows)
                description: 'A gate: a model that fails it is kept with its report, but does not become the latest.'
              retrain:
                properties:
                  schedule:
                    maxLength: 256
                    type: string
                    description: 'When to look for new data: five cron fields, such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or @yearly. A run that finds the same input files trains nothing.'
                  timeZone:
                    description: The schedule's time zone, such as America/New_York.
                    maxLength: 64
                    type: string
                  token:
                    description: Any text. Change it to train again now, even on the same files.
                    maxLength: 256
                    type: string
                type: object
                description: When to train again though no other field has changed.
            required:
            - data
            - output
            type: object
            x-kubernetes-validations:
            - message: data.label is required without a recipe
              rule: has(self.recipe) || has(self.data.label)
            - message: task ranking requires data.group
              rule: "!has(self.task) || self.task != 'ranking' || has(self.data.group)"
            - message: device is cuda, so executors.gpus cannot be 0
              rule: "!has(self.device) || self.device != 'cuda' || !has(self.executors) || !has(self.executors.gpus) || self.executors.gpus > 0"
            description: What to train, on which data, and where.
          status:
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
                default: -1
              phase:
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Suspended
                type: string
                description: Where the job stands.
              reason:
                type: string
                description: Why, in one word.
              message:
                type: string
                description: What is happening or went wrong, and what to change.
              conditions:
                description: The phase as kubectl wait, Flux and Helm read it.
                items:
                  properties:
                    reason:
                      description: One word, for programs.
                      type: string
                    message:
                      description: What happened, and what to change.
                      type: string
                    type:
                      description: What the condition is about.
                      enum:
                      - Ready
                      - Complete
                      - Reconciling
                      - Stalled
                      - Failed
                      - Suspended
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      type: integer
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                  required:
                  - reason
                  - message
                  - type
                  - status
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              run:
                properties:
                  reason:
                    description: One word, for programs.
                    type: string
                  message:
                    description: What happened, and what to change.
                    type: string
                  id:
                    description: Names the run's folder and pods.
                    type: string
                  number:
                    description: Counts the job's runs from 1, and again if its status is lost.
                    type: integer
                  uid:
                    type: string
                    description: Tells the run from any other of its number.
                  sequence:
                    type: integer
                    description: Orders the runs that share output.uri, whatever their numbers and however clocks were set.
                  trigger:
                    description: What started the run.
                    enum:
                    - Created
                    - SpecChanged
                    - Scheduled
                    type: string
                  trainingHash:
                    description: The hash of the spec's training fields.
                    type: string
                  pin:
                    type: string
                    description: The earlier run that this one serves, instead of training.
                  generation:
                    description: The last generation of the spec that the run saw before it finished.
                    type: integer
                  phase:
                    description: Where the run stands.
                    enum:
                    - Pending
                    - Running
                    - Succeeded
                    - Failed
                    - Suspended
                    type: string
                  createdAt:
                    description: When the run was decided on.
                    format: date-time
                    type: string
                  activeSince:
                    format: date-time
                    type: string
                    description: When the run began or was resumed; activeDeadlineSeconds counts from here.
                  finishedAt:
                    format: date-time
                    type: string
                    description: When the run succeeded, or failed for good.
                  metrics:
                    additionalProperties:
                      type: number
                    type: object
                    description: The metrics of a model that was not accepted.
                  reportUri:
                    type: string
                    description: The report of a model that was not accepted.
                  failures:
                    description: Failed attempts, which count against backoffLimit.
                    type: integer
                  disruptions:
                    description: Attempts that the cluster ended, by preemption, eviction or the loss of a node.
                    type: integer
                  yields:
                    description: How often the run gave its executors back to an older one.
                    type: integer
                  lastFailure:
                    properties:
                      reason:
                        description: One word, for programs.
                        type: string
                      message:
                        description: What happened, and what to change.
                        type: string
                    required: &id002
                    - reason
                    - message
                    type: object
                    description: Why the latest failed or disrupted attempt ended.
                  retryAt:
                    format: date-time
                    type: string
                    description: The next attempt starts no sooner than this.
                  keptPods:
                    description: Driver pods of ended attempts that are kept for a day, for their logs.
                    items:
                      type: string
                    type: array
                  attempt:
                    description: Counts the run's attempts from 1.
                    type: integer
                  attemptStartedAt:
                    format: date-time
                    type: string
                    description: When the attempt was decided on; startDeadlineSeconds counts from here.
                  attemptEndedAt:
                    format: date-time
                    type: string
                    description: When the attempt's outcome was recorded.
                  podSettingsHash:
                    type: string
                    description: The hash of the resources and pod settings that the attempt was started with.
                  gateHash:
                    type: string
                    description: The hash of the accept field that the attempt was started with.
                  driverPod:
                    type: string
                    description: The name of the attempt's driver pod.
                  driverUid:
                    type: string
                    description: That pod's UID, once it has been seen.
                  replacedExecutors:
                    description: The UIDs of executors that were lost before the training began, and so play no part in it.
                    items:
                      type: string
                    type: array
                  executorLoss:
                    properties:
                      reason:
                        description: One word, for programs.
                        type: string
                      message:
                        description: What happened, and what to change.
                        type: string
                    required: *id002
                    type: object
                    description: What became of an executor of this attempt, noted while its pod could still tell.
                  executorDeletedAt:
                    format: date-time
                    type: string
                    description: When an executor was first seen to be deleted in mid-training.
                  progress:
                    properties:
                      stage:
                        description: What the run is doing.
                        enum:
                        - startup
                        - load
                        - tune
                        - train
                        - transform
                        - evaluate
                        - save
                        type: string
                      done:
                        description: 'How much of the stage is done: bytes while loading, trials while tuning, rounds while training.'
                        type: integer
                      total:
                        description: How much the stage has to do; 0 when that is not known.
                        type: integer
                      heartbeats:
                        type: integer
                        description: Rises with each batch that is quantised and each round of a trial, so that neither looks like a stall.
                    required:
                    - stage
                    type: object
                    description: What the driver last reported.
                  progressAt:
                    format: date-time
                    type: string
                    description: When progress last changed; progressDeadlineSeconds counts from here.
                required:
                - reason
                - message
                - id
                - number
                - trigger
                - trainingHash
                - generation
                - phase
                - createdAt
                type: object
                description: The latest run.
              result:
                description: The newest accepted run, or the pinned one. It is kept while a later one runs or fails.
                properties:
                  runId:
                    description: The run that trained the model.
                    type: string
                  device:
                    description: What really trained.
                    enum:
                    - cpu
                    - cuda
                    type: string
                  deviceName:
                    description: The model of that GPU or processor.
                    type: string
                  workers:
                    description: How many workers trained together.
                    type: integer
                  rows:
                    properties:
                      train:
                        description: Rows on the training side.
                        type: integer
                      validation:
                        type: integer
                        description: How many of those early stopping held back.
                      evaluation:
                        description: Rows that the metrics cover.
                        type: integer
                      dropped:
                        description: Rows that were read and not used.
                        type: integer
                      droppedBy:
                        additionalProperties:
                          type: integer
                        description: The dropped rows by reason.
                        type: object
                    required:
                    - train
                    - evaluation
                    - dropped
                    type: object
                    description: What became of the rows that were read.
                  metrics:
                    additionalProperties:
                      type: number
                    description: The published model's metrics over all evaluation rows.
                    type: object
                  params:
                    description: XGBoost's parameters as finally used, the tuned ones included.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  timings:
                    properties:
                      startup:
                        description: Seconds to plan the run and to start Spark and its workers.
                        type: number
                      load:
                        description: Seconds to read the data.
                        type: number
                      tune:
                        description: Seconds to search for parameters.
                        type: number
                      train:
                        description: Seconds to train the published model.
                        type: number
                      transform:
                        description: Seconds to predict the evaluation rows.
                        type: number
                      evaluate:
                        description: Seconds to compute the metrics.
                        type: number
                      save:
                        description: Seconds to publish the model.
                        type: number
                      total:
                        description: Seconds for all of it.
                        type: number
                    type: object
                    description: Where the time went.
                  peakMemoryBytes:
                    type: integer
                    description: The most resident memory that any one worker held.
                  modelUri:
                    description: The model, which xgboost.Booster loads.
                    type: string
                  sparkModelUri:
                    description: The model as a folder that SparkXGBRegressorModel.load, or the classifier's or ranker's, loads.
                    type: string
                  reportUri:
                    description: The run's report, a self-contained HTML page.
                    type: string
                  accepted:
                    description: Whether the model may be served as the latest.
                    type: boolean
                  verdict:
                    type: string
                    description: Why the gate accepted or refused the model.
                  baseline:
                    properties:
                      runId:
                        description: The run whose model was the latest.
                        type: string
                      metrics:
                        additionalProperties:
                          type: number
                        description: That model's metrics on those of the new run's evaluation rows that it was not trained on.
                        type: object
                      rows:
                        type: integer
                        description: How many rows those are.
                      comparedWith:
                        additionalProperties:
                          type: number
                        type: object
                        description: "Where they are not all the evaluation rows: the new model's metrics on them."
                    required:
                    - runId
                    - metrics
                    type: object
                    description: What accept.maxRegressionPercent compared the model with.
                  warnings:
                    description: What the run left out or doubts, a sentence each. A status has them shortened, and result.json whole.
                    items:
                      type: string
                    type: array
                  finishedAt:
                    description: When the model was published.
                    format: date-time
                    type: string
                required:
                - runId
                - device
                - deviceName
                - workers
                - rows
                - metrics
                - params
                - timings
                - modelUri
                - sparkModelUri
                - reportUri
                - accepted
                - finishedAt
                type: object
              lastSuccess:
                properties:
                  finishedAt:
                    description: When the run ended.
                    format: date-time
                    type: string
                  trainingHash:
                    type: string
                    description: The hash of the spec that the result is known to be of; none for a pinned result.
                  image:
                    type: string
                    description: The image of its driver, with which `xgbjob get` reads the result.
                  imagePullSecrets:
                    description: The Secrets with which that image was pulled.
                    items:
                      type: string
                    type: array
                required:
                - finishedAt
                type: object
                description: The last run that gave that result, or found it still up to date.
              schedule:
                properties:
                  cron:
                    description: The retrain.schedule that nextRunAt follows from.
                    type: string
                  timeZone:
                    description: Its time zone.
                    type: string
                  nextRunAt:
                    description: When it fires next. A time that has passed waits for the current run to end, or for suspend to be unset.
                    format: date-time
                    type: string
                required:
                - cron
                - timeZone
                - nextRunAt
                type: object
                description: The next scheduled run. There is none while output.pin is set.
              history:
                description: The last ten finished runs, the newest first.
                items:
                  properties:
                    id:
                      description: The run's id, as output.pin takes it.
                      type: string
                    trigger:
                      description: What started the run.
                      enum:
                      - Created
                      - SpecChanged
                      - Scheduled
                      type: string
                    phase:
                      description: How it ended.
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - Suspended
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    createdAt:
                      description: When the run was decided on.
                      format: date-time
                      type: string
                    finishedAt:
                      description: When it ended.
                      format: date-time
                      type: string
                    metrics:
                      additionalProperties:
                        type: number
                      type: object
                      description: The metrics of the model that it trained, accepted or not.
                  required:
                  - id
                  - trigger
                  - phase
                  - reason
                  - createdAt
                  - finishedAt
                  type: object
                type: array
              gpuUse:
                properties:
                  seconds:
                    description: GPU seconds over all the job's runs, up to since.
                    type: integer
                  held:
                    description: How many GPUs its executors hold now.
                    type: integer
                  since:
                    description: When that number last changed.
                    format: date-time
                    type: string
                required:
                - seconds
                - held
                - since
                type: object
                description: The GPU time that the job has used.
            type: object
            description: What the operator has seen of the job.
            default:
              observedGeneration: -1
