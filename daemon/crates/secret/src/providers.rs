//! The model providers that are known by name. The table is in this crate so that a provider's key
//! is withheld from commands by its row alone.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Chat,
    Messages,
    Responses,
}

impl Protocol {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }
}

pub struct Provider {
    /// The first is the provider's own; the rest are aliases.
    pub names: &'static [&'static str],
    pub title: &'static str,
    pub key_variables: &'static [&'static str],
    /// Empty where each account has its own.
    pub base_url: &'static str,
    pub url_variable: &'static str,
    pub protocol: Protocol,
}

macro_rules! providers {
    ($($names:tt $title:literal $keys:tt $url:literal $variable:literal $protocol:ident;)*) => {
        &[$(Provider {
            names: &$names,
            title: $title,
            key_variables: &$keys,
            base_url: $url,
            url_variable: $variable,
            protocol: Protocol::$protocol,
        }),*]
    };
}

/// In the order in which `auto` looks for a key.
pub static ALL: &[Provider] = providers! {
    ["openrouter", "or"] "OpenRouter" ["OPENROUTER_API_KEY", "OPENAI_API_KEY"]
        "https://openrouter.ai/api/v1" "OPENROUTER_BASE_URL" Chat;
    ["openai-api", "openai"] "OpenAI" ["OPENAI_API_KEY"]
        "https://api.openai.com/v1" "OPENAI_BASE_URL" Responses;
    ["anthropic", "claude", "claude-code"] "Anthropic" ["ANTHROPIC_API_KEY", "ANTHROPIC_TOKEN"]
        "https://api.anthropic.com" "ANTHROPIC_BASE_URL" Messages;
    ["gemini", "google", "google-gemini", "google-ai-studio"] "Google Gemini" ["GOOGLE_API_KEY", "GEMINI_API_KEY"]
        "https://generativelanguage.googleapis.com/v1beta/openai" "GEMINI_BASE_URL" Chat;
    ["xai", "grok", "x-ai", "x.ai"] "xAI" ["XAI_API_KEY"]
        "https://api.x.ai/v1" "XAI_BASE_URL" Responses;
    ["deepseek", "deep-seek", "deepseek-chat"] "DeepSeek" ["DEEPSEEK_API_KEY"]
        "https://api.deepseek.com/v1" "DEEPSEEK_BASE_URL" Chat;
    ["zai", "glm", "zhipu", "z-ai", "z.ai"] "Z.AI" ["GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"]
        "https://api.z.ai/api/paas/v4" "GLM_BASE_URL" Chat;
    ["kimi-coding", "kimi", "moonshot", "kimi-for-coding"] "Kimi" ["KIMI_API_KEY", "KIMI_CODING_API_KEY"]
        "https://api.moonshot.ai/v1" "KIMI_BASE_URL" Chat;
    ["minimax", "mini-max"] "MiniMax" ["MINIMAX_API_KEY"]
        "https://api.minimax.io/anthropic" "MINIMAX_BASE_URL" Chat;
    ["alibaba", "dashscope", "alibaba-cloud", "aliyun", "qwen", "qwen-dashscope"] "Alibaba Cloud"
        ["DASHSCOPE_API_KEY"]
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1" "DASHSCOPE_BASE_URL" Chat;
    ["nvidia", "nim", "nvidia-nim", "build-nvidia", "nemotron"] "NVIDIA" ["NVIDIA_API_KEY"]
        "https://integrate.api.nvidia.com/v1" "NVIDIA_BASE_URL" Chat;
    ["ollama-cloud", "ollama_cloud"] "Ollama Cloud" ["OLLAMA_API_KEY"]
        "https://ollama.com/v1" "OLLAMA_BASE_URL" Chat;
    ["opencode-zen", "opencode", "opencode_zen", "zen"] "OpenCode Zen" ["OPENCODE_ZEN_API_KEY"]
        "https://opencode.ai/zen/v1" "OPENCODE_ZEN_BASE_URL" Chat;
    ["opencode-go", "opencode_go", "opencode-go-sub", "go"] "OpenCode Go" ["OPENCODE_GO_API_KEY"]
        "https://opencode.ai/zen/go/v1" "OPENCODE_GO_BASE_URL" Chat;
    ["fireworks", "fireworks-ai", "fw"] "Fireworks" ["FIREWORKS_API_KEY"]
        "https://api.fireworks.ai/inference/v1" "FIREWORKS_BASE_URL" Chat;
    ["deepinfra", "deep-infra", "deepinfra-ai"] "DeepInfra" ["DEEPINFRA_API_KEY"]
        "https://api.deepinfra.com/v1/openai" "DEEPINFRA_BASE_URL" Chat;
    ["groq"] "Groq" ["GROQ_API_KEY"]
        "https://api.groq.com/openai/v1" "GROQ_BASE_URL" Chat;
    ["mistral"] "Mistral" ["MISTRAL_API_KEY"]
        "https://api.mistral.ai/v1" "MISTRAL_BASE_URL" Chat;
    ["azure-foundry", "azure", "azure-ai", "azure-ai-foundry"] "Azure AI Foundry"
        ["AZURE_FOUNDRY_API_KEY"]
        "" "AZURE_FOUNDRY_BASE_URL" Chat;
    ["huggingface", "hf", "hugging-face", "huggingface-hub"] "Hugging Face" ["HF_TOKEN"]
        "https://router.huggingface.co/v1" "HF_BASE_URL" Chat;
    ["lmstudio", "lm-studio", "lm_studio"] "LM Studio" ["LM_API_KEY"]
        "http://127.0.0.1:1234/v1" "LM_BASE_URL" Chat;
    ["kimi-coding-cn", "kimi-cn", "moonshot-cn"] "Kimi (China)" ["KIMI_CN_API_KEY"]
        "https://api.moonshot.cn/v1" "KIMI_CN_BASE_URL" Chat;
    ["minimax-cn", "minimax-china", "minimax_cn"] "MiniMax (China)" ["MINIMAX_CN_API_KEY"]
        "https://api.minimaxi.com/anthropic" "MINIMAX_CN_BASE_URL" Chat;
    ["alibaba-coding-plan", "alibaba-coding", "alibaba_coding", "alibaba_coding_plan",
        "dashscope-coding"] "Alibaba Cloud Coding Plan"
        ["ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY"]
        "https://coding-intl.dashscope.aliyuncs.com/v1" "ALIBABA_CODING_PLAN_BASE_URL" Chat;
    ["kilocode", "kilo", "kilo-code", "kilo-gateway"] "Kilo Code" ["KILOCODE_API_KEY"]
        "https://api.kilo.ai/api/gateway" "KILOCODE_BASE_URL" Chat;
    ["xiaomi", "mimo", "xiaomi-mimo"] "Xiaomi MiMo" ["XIAOMI_API_KEY"]
        "https://api.xiaomimimo.com/v1" "XIAOMI_BASE_URL" Chat;
    ["stepfun", "step", "stepfun-coding-plan"] "StepFun" ["STEPFUN_API_KEY"]
        "https://api.stepfun.ai/step_plan/v1" "STEPFUN_BASE_URL" Chat;
    ["arcee", "arcee-ai", "arceeai"] "Arcee AI" ["ARCEEAI_API_KEY"]
        "https://api.arcee.ai/api/v1" "ARCEE_BASE_URL" Chat;
    ["gmi", "gmi-cloud", "gmicloud"] "GMI Cloud" ["GMI_API_KEY"]
        "https://api.gmi-serving.com/v1" "GMI_BASE_URL" Chat;
    ["novita", "novita-ai", "novitaai"] "Novita AI" ["NOVITA_API_KEY"]
        "https://api.novita.ai/openai/v1" "NOVITA_BASE_URL" Chat;
    ["upstage", "solar"] "Upstage" ["UPSTAGE_API_KEY"]
        "https://api.upstage.ai/v1" "UPSTAGE_BASE_URL" Chat;
    ["tencent-tokenhub", "tencent", "tokenhub", "tencent-cloud", "tencentmaas"] "Tencent TokenHub"
        ["TOKENHUB_API_KEY"] "https://tokenhub.tencentmaas.com/v1" "TOKENHUB_BASE_URL" Chat;
};
