//! Semantic tokens.

use lsp_types::{
    Position, SemanticToken, SemanticTokenModifier, SemanticTokenType, SemanticTokens, SemanticTokensLegend,
    SemanticTokensParams,
};

use super::analysis::Analysis;
use super::index::{Sort, Usage};
use super::{Answer, Server, vocabulary};
use crate::diagnostic::{Place, Span};
use crate::syntax::lexer::{Token, tokens_and_comments};

type Class = SemanticTokenType;

const CLASSES: [Class; 11] = [
    Class::COMMENT,
    Class::STRING,
    Class::NUMBER,
    Class::KEYWORD,
    Class::MACRO,
    Class::FUNCTION,
    Class::VARIABLE,
    Class::ENUM_MEMBER,
    Class::NAMESPACE,
    Class::PROPERTY,
    Class::TYPE,
];

/// The bits of the modifiers, in the order of the legend.
const DECLARATION: u32 = 1;
const READONLY: u32 = 2;

pub fn legend() -> SemanticTokensLegend {
    let token_modifiers = vec![SemanticTokenModifier::DECLARATION, SemanticTokenModifier::READONLY];
    SemanticTokensLegend { token_types: CLASSES.to_vec(), token_modifiers }
}

impl Server {
    pub(super) fn semantic_tokens(&mut self, params: SemanticTokensParams) -> Answer<SemanticTokens> {
        let (analysis, file) = self.workspace.document(&params.text_document.uri)?;
        let (text, lines) = (analysis.text(file), analysis.lines(file));
        let (mut data, mut previous) = (Vec::new(), Position::default());
        for (token, span) in tokens_and_comments(text) {
            let Some((class, token_modifiers_bitset)) = classify(&analysis, token, Place { file, span }) else {
                continue;
            };
            let token_type = CLASSES.iter().take_while(|other| **other != class).count() as u32;
            // Few clients take a token that spans lines.
            let mut start = span.start as usize;
            for line in text[span.range()].split(['\n', '\r']) {
                let range = lines.range(Span::new(start, start + line.len()));
                start += line.len() + 1;
                if !line.is_empty() {
                    let delta_line = range.start.line - previous.line;
                    let delta_start = range.start.character - if delta_line == 0 { previous.character } else { 0 };
                    let length = range.end.character - range.start.character;
                    data.push(SemanticToken { delta_line, delta_start, length, token_type, token_modifiers_bitset });
                    previous = range.start;
                }
            }
        }
        Ok(SemanticTokens { result_id: None, data })
    }
}

fn classify(analysis: &Analysis, token: Token<'_>, place: Place) -> Option<(Class, u32)> {
    let class = match token {
        Token::Name(name) => return classify_name(analysis, name, place),
        Token::Comment => Class::COMMENT,
        Token::Text(_) | Token::OpenText => Class::STRING,
        Token::Int(_) | Token::Float(_) | Token::Duration(_) | Token::Timestamp(_) => Class::NUMBER,
        Token::Not | Token::Some | Token::Always | Token::Or | Token::Now | Token::Null => Class::KEYWORD,
        Token::Hash(_) | Token::Aggregator(_) | Token::Ranking(_) | Token::PositiveSum => Class::MACRO,
        Token::Variable(_) | Token::Blank => Class::VARIABLE,
        _ => return None,
    };
    Some((class, 0))
}

fn classify_name(analysis: &Analysis, name: &str, place: Place) -> Option<(Class, u32)> {
    let Some(found) = analysis.index().at(place) else {
        let is_broken = analysis.statement(place).is_some_and(|(_, parsed)| parsed.tree.is_err());
        return match is_broken {
            true if analysis.text(place.file)[place.span.end as usize..].starts_with('(') => Some((Class::FUNCTION, 0)),
            true if vocabulary::look_up(name).is_none() => None,
            _ => Some((Class::KEYWORD, 0)),
        };
    };
    let (class, modifiers) = match found.symbol.sort {
        Sort::Relation => (Class::FUNCTION, 0),
        Sort::Constant => (Class::VARIABLE, READONLY),
        Sort::Node | Sort::Module => (Class::NAMESPACE, 0),
        Sort::Column => (Class::PROPERTY, 0),
        Sort::Type | Sort::Template => (Class::TYPE, 0),
        _ => (Class::ENUM_MEMBER, 0),
    };
    Some((class, modifiers | if found.usage == Usage::Declared { DECLARATION } else { 0 }))
}
